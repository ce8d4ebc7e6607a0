// A board's hardware, flash and clock, as objects of the program at the other end of standard input
// and output (tests/boards/bridge.py). So the fakes are written once, and take none of this heap.
//
// A message is its size, a letter and values; a value is a letter and its content; numbers are
// 32-bit words. We send requests, and the other end may give orders before it answers one.
//
//   requests   M modules   G object name   C object arguments keywords   W text (not answered)
//   answers    A ticks value   E ticks exception's name, arguments   X ticks (no such attribute)
//   orders     P address bytes (fill a buffer)   H slot size (hold heap)   Q (weigh memory)
#include <string.h>

#include "py/gc.h"
#include "py/objlist.h"
#include "py/stream.h"
#include "rig.h"

bool rig_bridged;
mp_uint_t rig_bridge_ticks_ms; // time passes only at the other end

// Each of the other end's objects is an element here, so `is` works. The first few are fixed.
enum { REMOTE_STDIN, REMOTE_OPEN, REMOTE_SLEEP };
mp_obj_base_t rig_remotes[1 << 20];
extern mp_obj_base_t mp_sys_stdin_obj __attribute__((alias("rig_remotes")));
static const mp_obj_type_t remote_type;

// What a driver keeps on the heap
MP_REGISTER_ROOT_POINTER(void *rig_held[8]);

static mp_obj_t remote(size_t number) {
    rig_remotes[number].type = &remote_type;
    return &rig_remotes[number];
}

// Messages are read whole, so that a MemoryError cannot leave half of one in the pipe.

static byte message[1 << 17];
static byte *cursor;

static void put(const void *data, size_t size) {
    if (size > message + sizeof message - cursor) {
        mp_raise_NotImplementedError(MP_ERROR_TEXT("too much for the bridge"));
    }
    cursor = (byte *)memcpy(cursor, data, size) + size;
}

static void put_letter(char letter) { put(&letter, 1); }

static void put_word(char letter, uint32_t word) {
    put_letter(letter);
    put(&word, 4);
}

static void put_bytes(char letter, const void *data, size_t size) {
    put_word(letter, size);
    put(data, size);
}

static void begin(char letter) {
    cursor = message + 4;
    put_letter(letter);
}

static void transfer(int call, int fd, byte *data, size_t size) {
    while (size) {
        int done = SYS(call, fd, data, size, 0);
        if (done <= 0) {
            SYS(EXIT, 71, 0, 0, 0);
        }
        data += done;
        size -= done;
    }
}

static void send(void) {
    uint32_t size = cursor - message - 4;
    memcpy(message, &size, 4);
    transfer(WRITE, STDOUT, message, size + 4);
}

static const void *take(size_t size) { return (cursor += size) - size; }

static uint32_t take_word(void) {
    uint32_t word;
    memcpy(&word, take(4), 4);
    return word;
}

static char receive(void) {
    cursor = message;
    transfer(READ, STDIN, message, 4);
    transfer(READ, STDIN, message + 4, take_word());
    return *cursor++;
}

// Values

static void put_value(mp_obj_t value);

static void put_values(char letter, size_t count, const mp_obj_t *items) {
    put_word(letter, count);
    for (size_t at = 0; at < count; at++) {
        put_value(items[at]);
    }
}

static void put_value(mp_obj_t value) {
    mp_buffer_info_t buffer;
    if (value == mp_const_none) {
        put_word('n', 0);
    } else if (mp_obj_is_bool(value)) {
        put_word('?', value == mp_const_true);
    } else if (mp_obj_is_int(value)) {
        put_word('i', mp_obj_get_int(value));
    } else if (mp_obj_is_float(value)) {
        float number = mp_obj_get_float(value);
        put_bytes('f', &number, 4);
    } else if (mp_obj_get_type(value) == &remote_type) {
        put_word('r', (mp_obj_base_t *)value - rig_remotes);
    } else if (mp_obj_is_type(value, &mp_type_tuple) || mp_obj_is_type(value, &mp_type_list)) {
        size_t count;
        mp_obj_t *items;
        mp_obj_get_array(value, &count, &items);
        put_values(mp_obj_is_type(value, &mp_type_list) ? 'l' : 't', count, items);
    } else if (mp_get_buffer(value, &buffer, MP_BUFFER_RW)) {
        put_word('w', (uintptr_t)buffer.buf);
        put_bytes('b', buffer.buf, buffer.len);
    } else if (mp_get_buffer(value, &buffer, MP_BUFFER_READ)) {
        put_bytes(mp_obj_is_str(value) ? 's' : 'b', buffer.buf, buffer.len);
    } else {
        put_word('o', 0); // such as a callback, which the other end can keep but not use
    }
}

static mp_obj_t take_value(void) {
    char letter = *cursor++;
    uint32_t word = take_word();
    switch (letter) {
        case 'n':
            return mp_const_none;
        case '?':
            return mp_obj_new_bool(word);
        case 'i':
            return mp_obj_new_int(word);
        case 'f': {
            float number;
            memcpy(&number, take(word), 4);
            return mp_obj_new_float(number);
        }
        case 's':
            return mp_obj_new_str(take(word), word);
        case 'b':
            return mp_obj_new_bytes(take(word), word);
        case 'a':
            return mp_obj_new_bytearray(word, take(word));
        case 'l':
        case 't': {
            mp_obj_t sequence = (letter == 'l' ? mp_obj_new_list(word, NULL) : mp_obj_new_tuple(word, NULL));
            mp_obj_t *items;
            size_t count;
            mp_obj_get_array(sequence, &count, &items);
            for (size_t at = 0; at < count; at++) {
                items[at] = take_value();
            }
            return sequence;
        }
        default: // 'r', or 'c' for one that can be called
            return remote(word);
    }
}

// Requests

static void obey(char order) {
    if (order == 'P') {
        void *address = (void *)take_word();
        size_t size = take_word();
        memcpy(address, take(size), size);
        return;
    }
    if (order == 'H') {
        void **slot = &MP_STATE_VM(rig_held)[take_word()];
        size_t size = take_word();
        *slot = size ? m_malloc_maybe(size) : NULL;
        begin('H');
        put_word('?', *slot || !size);
    } else {
        gc_info_t heap;
        gc_collect();
        gc_info(&heap);
        begin('Q');
        put_word('i', heap.used);
        put_word('i', heap.max_free * MICROPY_BYTES_PER_GC_BLOCK);
        put_word('i', rig_code_bytes);
        put_word('i', rig_stack_bytes());
    }
    send();
}

// Sends the request, and leaves the cursor at the answer's value. False if it has none.
static bool ask(void) {
    send();
    char letter;
    while (!strchr("AEX", letter = receive())) {
        obey(letter);
    }
    rig_bridge_ticks_ms = take_word();
    if (letter == 'E') {
        mp_obj_t type = mp_load_global(mp_obj_str_get_qstr(take_value()));
        mp_obj_t *arguments;
        size_t count;
        mp_obj_get_array(take_value(), &count, &arguments);
        nlr_raise(mp_call_function_n_kw(type, count, 0, arguments));
    }
    return letter == 'A';
}

static mp_obj_t remote_call(mp_obj_t self, size_t count, size_t keywords, const mp_obj_t *arguments) {
    begin('C');
    put_value(self);
    put_values('t', count, arguments);
    put_values('t', 2 * keywords, arguments + count);
    ask();
    return take_value();
}

static void remote_attribute(mp_obj_t self, qstr name, mp_obj_t *result) {
    // Methods do not change, and asking for them each time would double the requests.
    static struct { mp_obj_t owner, method; qstr name; } known[1021], *entry;
    entry = &known[((uintptr_t)self * 31 + name) % MP_ARRAY_SIZE(known)];
    if (result[0] != MP_OBJ_NULL) {
        return; // attributes cannot be set
    }
    if (entry->owner == self && entry->name == name) {
        result[0] = entry->method;
        return;
    }
    begin('G');
    put_value(self);
    put_value(MP_OBJ_NEW_QSTR(name));
    if (ask()) {
        bool is_method = *cursor == 'c';
        result[0] = take_value();
        if (is_method) {
            entry->owner = self;
            entry->name = name;
            entry->method = result[0];
        }
    }
}

static mp_obj_t remote_item(mp_obj_t self, mp_obj_t index, mp_obj_t value) {
    bool loading = value == MP_OBJ_SENTINEL;
    mp_obj_t method = mp_load_attr(self, loading ? MP_QSTR___getitem__ : MP_QSTR___setitem__);
    return value ? remote_call(method, loading ? 1 : 2, 0, (mp_obj_t[]) {index, value}) : MP_OBJ_NULL;
}

// For json.load and its like, which take only streams.

static mp_uint_t remote_read(mp_obj_t self, void *data, mp_uint_t size, int *error) {
    mp_buffer_info_t got;
    mp_obj_t piece = mp_call_function_1(mp_load_attr(self, MP_QSTR_read), MP_OBJ_NEW_SMALL_INT(size));
    mp_get_buffer_raise(piece, &got, MP_BUFFER_READ);
    memcpy(data, got.buf, MIN(got.len, size));
    return MIN(got.len, size);
}

static const mp_stream_p_t remote_stream = {.read = remote_read};
static MP_DEFINE_CONST_OBJ_TYPE(remote_type, MP_QSTR_remote, MP_TYPE_FLAG_NONE,
    call, remote_call, attr, remote_attribute, subscr, remote_item, protocol, &remote_stream);

mp_obj_t rig_bridge_open(size_t count, const mp_obj_t *arguments) {
    return remote_call(remote(REMOTE_OPEN), count, 0, arguments);
}

void rig_bridge_sleep(mp_uint_t ms) { mp_call_function_1(remote(REMOTE_SLEEP), MP_OBJ_NEW_SMALL_INT(ms)); }

size_t rig_bridge_print(const char *text, size_t size) {
    begin('W');
    put_bytes('b', text, size);
    send();
    return size;
}

void rig_bridge_init(void) {
    remote(REMOTE_STDIN);
    if (rig_bridged) {
        begin('M');
        ask();
        cursor++; // a tuple of names and modules in turn, which is not worth its heap
        for (size_t left = take_word(); left; left -= 2) {
            mp_obj_t name = MP_OBJ_NEW_QSTR(mp_obj_str_get_qstr(take_value()));
            mp_obj_dict_store(&MP_STATE_VM(mp_loaded_modules_dict), name, take_value());
        }
    }
}

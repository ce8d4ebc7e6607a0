// `open`, standard output and imports, on the host's files.
#include <string.h>

#include "py/builtin.h"
#include "py/lexer.h"
#include "py/mperrno.h"
#include "py/mphal.h"
#include "py/stream.h"
#include "rig.h"

enum { CWD = -100, CREATE = 0101, TRUNCATE = 01000, APPEND = 02000 };

static int checked(int result) {
    if (result < 0) {
        mp_raise_OSError(-result);
    }
    return result;
}

typedef struct {
    mp_obj_base_t base;
    int fd;
} file_t;

extern file_t mp_sys_stdout_obj;

static mp_uint_t file_result(int result, int *error) {
    *error = result < 0 ? -result : 0;
    return result < 0 ? MP_STREAM_ERROR : result;
}

static mp_uint_t file_read(mp_obj_t self, void *data, mp_uint_t size, int *error) {
    return file_result(SYS(READ, ((file_t *)self)->fd, data, size, 0), error);
}

static mp_uint_t file_write(mp_obj_t self, const void *data, mp_uint_t size, int *error) {
    if (self == &mp_sys_stdout_obj) {
        return mp_hal_stdout_tx_strn(data, size);
    }
    return file_result(SYS(WRITE, ((file_t *)self)->fd, data, size, 0), error);
}

static mp_uint_t file_ioctl(mp_obj_t self, mp_uint_t request, uintptr_t argument, int *error) {
    file_t *file = self;
    if (request == MP_STREAM_CLOSE && file->fd > STDERR) {
        SYS(CLOSE, file->fd, 0, 0, 0);
        file->fd = -1;
    }
    return file_result(request == MP_STREAM_CLOSE || request == MP_STREAM_FLUSH ? 0 : -MP_EINVAL, error);
}

static const mp_rom_map_elem_t file_table[] = {
    {MP_ROM_QSTR(MP_QSTR_read), MP_ROM_PTR(&mp_stream_read_obj)},
    {MP_ROM_QSTR(MP_QSTR_readinto), MP_ROM_PTR(&mp_stream_readinto_obj)},
    {MP_ROM_QSTR(MP_QSTR_readline), MP_ROM_PTR(&mp_stream_unbuffered_readline_obj)},
    {MP_ROM_QSTR(MP_QSTR_write), MP_ROM_PTR(&mp_stream_write_obj)},
    {MP_ROM_QSTR(MP_QSTR_flush), MP_ROM_PTR(&mp_stream_flush_obj)},
    {MP_ROM_QSTR(MP_QSTR_close), MP_ROM_PTR(&mp_stream_close_obj)},
    {MP_ROM_QSTR(MP_QSTR___enter__), MP_ROM_PTR(&mp_identity_obj)},
    {MP_ROM_QSTR(MP_QSTR___exit__), MP_ROM_PTR(&mp_stream___exit___obj)},
};
static MP_DEFINE_CONST_DICT(file_methods, file_table);
static const mp_stream_p_t binary_stream = {file_read, file_write, file_ioctl, false};
static const mp_stream_p_t text_stream = {file_read, file_write, file_ioctl, true};
static MP_DEFINE_CONST_OBJ_TYPE(binary_file, MP_QSTR_FileIO, MP_TYPE_FLAG_ITER_IS_STREAM,
    protocol, &binary_stream, locals_dict, &file_methods);
static MP_DEFINE_CONST_OBJ_TYPE(text_file, MP_QSTR_TextIOWrapper, MP_TYPE_FLAG_ITER_IS_STREAM,
    protocol, &text_stream, locals_dict, &file_methods);

file_t mp_sys_stdout_obj = {{&text_file}, STDOUT};
file_t mp_sys_stderr_obj = {{&text_file}, STDERR};

mp_obj_t mp_builtin_open(size_t count, const mp_obj_t *arguments, mp_map_t *keywords) {
    if (rig_bridged) {
        return rig_bridge_open(count, arguments);
    }
    const char *mode = count > 1 ? mp_obj_str_get_str(arguments[1]) : "r";
    int flags = *mode == 'w' ? CREATE | TRUNCATE : *mode == 'a' ? CREATE | APPEND : 0;
    file_t *file = mp_obj_malloc(file_t, strchr(mode, 'b') ? &binary_file : &text_file);
    file->fd = checked(SYS(OPENAT, CWD, mp_obj_str_get_str(arguments[0]), flags, 0644));
    return file;
}
MP_DEFINE_CONST_FUN_OBJ_KW(mp_builtin_open_obj, 1, mp_builtin_open);

// Imports

mp_import_stat_t mp_import_stat(const char *path) {
    char first;
    int fd = SYS(OPENAT, CWD, path, 0, 0);
    if (fd < 0) {
        return MP_IMPORT_STAT_NO_EXIST;
    }
    int result = SYS(READ, fd, &first, 1, 0);
    SYS(CLOSE, fd, 0, 0, 0);
    return result == -MP_EISDIR ? MP_IMPORT_STAT_DIR : MP_IMPORT_STAT_FILE;
}

void mp_reader_new_file(mp_reader_t *reader, qstr path) {
    // One file is read at a time: a module is loaded whole before it runs.
    static byte content[1 << 18];
    int fd = checked(SYS(OPENAT, CWD, qstr_str(path), 0, 0));
    int size = SYS(READ, fd, content, sizeof content, 0);
    SYS(CLOSE, fd, 0, 0, 0);
    mp_reader_new_mem(reader, content, checked(size == sizeof content ? -MP_EFBIG : size), 0);
}

mp_lexer_t *mp_lexer_new_from_file(qstr path) {
    mp_reader_t reader;
    mp_reader_new_file(&reader, path);
    return mp_lexer_new(path, reader);
}

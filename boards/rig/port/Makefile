# make ARCH=rv32imc|xtensawin|armv7emsp MPY=micropython-source MBEDTLS=mbedtls-source BUILD=folder
# xtensawin also needs LIBGCC=gcc-source/libgcc, as Debian's libgcc.a is not windowed.
include $(MPY)/py/mkenv.mk
QSTR_DEFS = $(BUILD)/board_names.h
include $(TOP)/py/py.mk

ifeq ($(ARCH),rv32imc)
CROSS_COMPILE = riscv64-unknown-elf-
CPU = -march=rv32imc -mabi=ilp32 -mno-relax
LIBS = $(shell $(CC) -march=rv32im -mabi=ilp32 -print-libgcc-file-name)
else ifeq ($(ARCH),armv7emsp)
CROSS_COMPILE = arm-none-eabi-
CPU = -mthumb -mcpu=cortex-m33 -mfloat-abi=softfp
LIBS = -lgcc
else
CROSS_COMPILE = xtensa-lx106-elf-
CPU = -mabi=windowed -mtext-section-literals -Wa,xtensa_windows.s
HELPERS = mulsi3 divsi3 modsi3 udivsi3 umodsi3 umulsidi3 clz clzsi2 ctzsi2 ashldi3 ashrdi3 lshrdi3 \
    bswapsi2 negsf2 addsubsf3 mulsf3 divsf3 cmpsf2 fixsfsi fixsfdi fixunssfsi fixunssfdi floatsisf \
    floatdisf floatsidf truncdfsf2 extendsfdf2
OBJ += $(HELPERS:%=$(BUILD)/libgcc_%.o) $(BUILD)/long_math.o
$(HELPERS:%=$(BUILD)/libgcc_%.o): $(BUILD)/libgcc_%.o:
	$(Q)$(CC) $(CPU) -I. -DL_$* -c $(LIBGCC)/config/xtensa/lib1funcs.S -o $@
endif

CFLAGS += $(CPU) -std=gnu99 -O1 -DNDEBUG -ffp-contract=off -fsingle-precision-constant
CFLAGS += -ffunction-sections -fdata-sections -fno-strict-aliasing -U_FORTIFY_SOURCE
# Only a C library's headers are used. These serve all three, and RISC-V's own package takes 1 GB.
CFLAGS += -isystem /usr/lib/xtensa-lx106-elf/include
CFLAGS += -I. -I$(TOP) -I$(BUILD) -I$(MBEDTLS)/include -DMBEDTLS_CONFIG_FILE='"mbedtls_rig.h"'
CSUPEROPT = -O1

MODULES = binascii cryptolib deflate hashlib heapq json random time
SOURCES = main.c files.c bridge.c $(MODULES:%=extmod/mod%.c)
SRC_QSTR += $(SOURCES)
SOURCES += shared/libc/string0.c shared/libc/printf.c shared/runtime/gchelper_generic.c
SOURCES += $(filter-out %thumb_vfp_sqrtf.c,$(subst $(TOP)/,,$(wildcard $(TOP)/lib/libm/*.c)))
OBJ += $(PY_CORE_O) $(SOURCES:%.c=$(BUILD)/%.o) $(BUILD)/aes.o $(BUILD)/sha256.o $(BUILD)/start.o
vpath %.c $(MBEDTLS)/library

# -N: one writable, executable segment, for the machine code that imports load.
$(BUILD)/micropython: $(OBJ)
	$(Q)$(CC) $(CPU) -nostdlib -static -Wl,-N,--no-warn-rwx-segments,--gc-sections,-Ttext=0x400000,-e,_start -o $@ $^ $(LIBS)

$(BUILD)/start.o: $(ARCH).S
	$(Q)$(CC) $(CPU) -c $< -o $@

# A board has the names of its hardware and of its standard modules in ROM, where they cost no heap.
DRIVERS = $(addprefix ports/esp32/,modespnow modmachine modsocket network_wlan machine_pin machine_timer)
DRIVERS += $(addprefix extmod/,modmachine modos modselect machine_adc machine_i2c machine_uart machine_wdt)
STANDARD = py/modmath py/modcmath py/modthread
STANDARD += $(addprefix extmod/,moductypes modframebuf modplatform modasyncio modre modvfs vfs vfs_lfs)
$(QSTR_DEFS): $(DRIVERS:%=$(TOP)/%.c) $(STANDARD:%=$(TOP)/%.c) Makefile
	$(Q)mkdir -p $(BUILD)
	$(Q)grep -oh 'MP_QSTR_\w\+' $(filter %.c,$^) | sed 's/MP_QSTR_\(.*\)/Q(\1)/' >$@

.DEFAULT_GOAL = $(BUILD)/micropython
include $(TOP)/py/mkrules.mk

# A Pico image with boards/manifest.py frozen in: make -f freeze.mk RIG=DIR OUT=DIR PYTHON=FILE
#
# Only one object file differs from the rig's stock image, so this compiles that one, and links it
# with the others. It takes seconds, and writes nothing into the rig.
MANIFEST := $(abspath $(dir $(lastword $(MAKEFILE_LIST)))../manifest.py)
SOURCE := $(abspath $(RIG))/work/micropython
STOCK := $(abspath $(RIG))/work/rp2
WORK := $(abspath $(OUT))/frozen
# The bundles' compiler: the rig's own is older, and gets some viper code wrong.
export MICROPY_MPYCROSS := $(shell $(PYTHON) -c "import mpy_cross; print(mpy_cross.mpy_cross)")

include $(STOCK)/CMakeFiles/firmware.dir/flags.make

.PHONY: image
image:
	rm -rf $(WORK) && mkdir -p $(WORK)
	ln -s $(STOCK)/genhdr $(WORK)/genhdr
	$(PYTHON) $(SOURCE)/tools/makemanifest.py -o $(WORK)/frozen.c -b $(WORK) -f-march=armv6m \
	    -v MPY_DIR=$(SOURCE) -v MPY_LIB_DIR=$(SOURCE)/lib/micropython-lib \
	    -v PORT_DIR=$(SOURCE)/ports/rp2 $(STOCK)_manifest.py $(MANIFEST) >$(WORK)/log
	@arm-none-eabi-gcc $(C_DEFINES) $(C_INCLUDES) $(C_FLAGS) -c $(WORK)/frozen.c -o $(WORK)/frozen.o
	cd $(STOCK) && sed -e 's|[^ ]*frozen_content.c.o|$(WORK)/frozen.o|' \
	    -e 's|firmware.elf|$(WORK)/&|g' CMakeFiles/firmware.dir/link.txt | sh
	arm-none-eabi-objcopy -Obinary $(WORK)/firmware.elf $(WORK)/firmware.bin
	$(PYTHON) $(SOURCE)/tools/uf2conv.py --convert --base 0x10000000 --family RP2040 \
	    --output $(OUT)/pico.uf2 $(WORK)/firmware.bin

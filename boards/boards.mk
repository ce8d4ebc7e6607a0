.PHONY: firmware rig pico-image heap-table test-boards

# One folder for each architecture, each of them also a package for mip.
firmware: .venv/.product
	$(BIN)/python -m motewise_host.boards.bundle build/firmware

# The 32-bit interpreters and the Pico emulator. Only what is missing is built.
rig:
	boards/rig/build $(MOTEWISE_CACHE)/rig

# MicroPython for a Pico, with the firmware frozen in.
pico-image: firmware rig
	$(MAKE) -f boards/rig/freeze.mk RIG=$(MOTEWISE_CACHE)/rig OUT=build/firmware PYTHON=$(BIN)/python

# Measures the firmware again, for `motewise check`. A test says when that is due.
heap-table: .venv/.dev rig
	PYTHONPATH=tests $(BIN)/python -m boards.heap_table

test-boards: kernels rig
	$(PYTEST) -m boards

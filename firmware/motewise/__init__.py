"""The core that runs on boards and in the simulator. Parts are imported one by one, as needed."""

VERSION = "0.1.0"
BUNDLE = ""  # the linker puts its id here

"""The words of a judge's two arrays, and the scale of its scores."""

from motewise.base.kernel import const

# Scores are in thousandths of a reference's limit.
SCORE_EDGE = const(550)
SCORE_CLEAR = const(700)  # an alarm holds until scores are below this
SCORE_LIMIT = const(1000)  # from here up, a reading is unusual
SCORE_FAR = const(1500)  # the history follows no reading beyond this
SCORE_GROSS = const(3000)  # said even while learning
SCORE_TOP = const(999999)

# Verdicts
IS_LEARNING = const(0)
IS_NORMAL = const(1)
IS_CHANGED = const(2)
IS_RARE = const(3)
IS_NOVEL = const(4)
IS_MISSING = const(5)
IS_OUT_OF_RANGE = const(6)
IS_FROZEN = const(7)

DAY_S = const(86400)

# The state. A board reaches the first 32 words with shorter instructions.
# The last reading's result,
VERDICT = const(0)
SCORE = const(1)
ALARM = const(2)
# what the judge remembers,
STUCK = const(3)  # 1 + the axis that has only ever read an absurd value
SEEN = const(4)  # up to 256
LEARNED = const(5)  # up to ENOUGH
TRUSTED = const(6)  # whether the tree may learn at all
CALM = const(7)  # whether the last reading was learned
FRESH = const(8)  # whether the next reading starts the levels afresh
PRESSURE = const(9)  # up by two for an unusual reading, down by one for a usual one
SHARP = const(10)  # the score that began the pressure, if that was at once beyond SCORE_FAR
HELD_S = const(11)  # how long an alarmed jump has lasted
TICKS_MS = const(12)
SPARE_MS = const(13)
ELAPSED_S = const(14)
PACE_MS = const(15)  # the usual time between readings
AGE_S = const(16)  # the time that the history stands for
BEAT_S = const(17)  # the time since it took a reading
TURN = const(18)  # a pseudo-random count of its updates, every fourth of which is a fit
FADE_S = const(19)
DAY_CLOCK_S = const(20)  # runs through a day once per axis, and ends that channel's day
DAY_AXIS = const(21)
AWAY_S = const(22)  # a day of alarm, on the axis that was furthest out when it began
AWAY_AXIS = const(23)
AWAY_FIRST = const(24)
AWAY_LOW = const(25)
AWAY_HIGH = const(26)
SETTLED_DAYS = const(27)
# and the settings, which a checkpoint leaves out.
SETTINGS = const(28)
AXES = const(28)
HALF_LIFE_S = const(29)
REACH = const(30)  # the distance that scores SCORE_LIMIT
ENOUGH = const(31)
PERCENT = const(32)
FULL = const(33)  # the pressure that raises an alarm
INTERVAL_MS = const(34)
WAIT_S = const(35)  # for the site's word on a channel that has not moved
STATE_WORDS = const(36)

# The channels: a header,
FROZEN = const(0)  # odd if the last reading was
ALL_RUN = const(1)  # RUN and LONGEST for the reading as a whole
ALL_LONGEST = const(2)
FIRST_CHANNEL = const(3)
# and then for each feature, in grid steps unless a comment says otherwise:
LAST = const(0)
LEVEL = const(1)  # the recent readings, smoothed
ANCHOR = const(2)  # the level before things became unusual
SHIFT = const(3)  # plus SIGNED
QUANTUM = const(4)  # the smallest move seen: the sensor's resolution
LOW = const(5)  # the least and the greatest reading learned
HIGH = const(6)
FIRST_VISIT = const(7)  # 1 if LAST was not yet one of those two when its run began
NOISE = const(8)  # the mean step from the level, times 256
MOVES = const(9)  # how often the reading has changed, up to 2
RUN = const(10)  # repeats of LAST
TODAY = const(11)  # the largest step that raised an alarm today,
WORST = const(12)  # on the worst day, on the second worst (these, to LONGEST, fade),
HABIT = const(14)  # and on the third, or without an alarm: a step that is usual here
LONGEST = const(15)  # the longest run of a working sensor
ZERO = const(16)  # where the user's zero lies on the grid, plus SIGNED
CHANNEL_WORDS = const(17)

SIGNED = const(0x100000)

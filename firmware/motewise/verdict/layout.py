"""The words of a judge's arrays, and the scale of its scores.

The *state*, `w`, is a header, the voices, a channel for each feature, and the pairs of channels.
`at` is where a channel starts. Each feature also has a *diary*, `d`, of how its days go and how
they follow its neighbours'. Kernels read only the header, the channels and the pairs, so a word
there that can be negative has SIGNED added. Values are in grid steps, unless a comment differs.
"""

from motewise.base.kernel import const

# Scores are in thousandths of a reference's limit.
SCORE_EDGE = const(550)
SCORE_CLEAR = const(700)  # an alarm holds until scores are below this
SCORE_LIMIT = const(1000)  # from here up, a reading is unusual
SCORE_FAR = const(1500)
SCORE_GROSS = const(3000)  # said even while learning
SCORE_TOP = const(999999)
FARTHEST = const(0xFFFFF)  # the greatest distance that is scored: 4,096 deviations, times 256

# Verdicts
IS_LEARNING = const(0)
IS_NORMAL = const(1)
IS_CHANGED = const(2)
IS_RARE = const(3)
IS_NOVEL = const(4)
IS_MISSING = const(5)
IS_OUT_OF_RANGE = const(6)
IS_FROZEN = const(7)
IS_APART = const(8)

# Reasons, as bits, the gravest first
FOR_BELOW = const(1)
FOR_ABOVE = const(2)
FOR_OUT_OF_RANGE = const(4)
FOR_FROZEN = const(8)
FOR_MISSING = const(16)
FOR_NEIGHBOURS = const(32)
FOR_HISTORY = const(64)
FOR_STEP = const(128)
FOR_NOISY = const(256)
FOR_SITE = const(512)  # no alarm
FOR_OWN = const(FOR_HISTORY | FOR_STEP)
FOR_LEARNED = const(FOR_NEIGHBOURS | FOR_OWN | FOR_NOISY)
FOR_ALARM = const(FOR_SITE - 1)

# Work that a reading leaves for the judge's next step
DUE_TELLING = const(1)  # a cause has begun or ended
DUE_BEAT = const(2)  # the history takes the reading
DUE_TICK = const(4)  # ten minutes are up
DUE_NEWS = const(8)  # the neighbours should hear of a change now

SIGNED = const(0x100000)
DAY_S = const(86400)
TICK_S = const(600)
EARLY_S = const(60)  # a reading that is so much early will do for a tick
DAY = const(144)  # in ticks

# The header: the last reading's result,
VERDICT = const(0)
SCORE = const(1)
ALARM = const(2)
DUE = const(3)
# the time,
TICKS_MS = const(4)
SPARE_MS = const(5)
ELAPSED_S = const(6)
PACE_MS = const(7)  # the usual time between readings; 0 before the first
BEAT_S = const(8)  # since the last beat,
SINCE_TICK_S = const(9)  # EARLY_S before the last tick was due,
FADE_S = const(10)  # and the tree's last fading
CLOCK_S = const(11)  # the time of this mote's own day
REBOOTED = const(12)  # whether the next reading is the first after a time that nobody counted
UNSURE = const(13)  # ticks left in the search for the time of day
SPAN = const(14)  # the ticks that this one stands for
TODAY = const(15)  # ticks since habits last faded
TURN = const(16)  # pseudo-random, to dither means that move by less than their last bit
ALL_RUN = const(17)  # RUN and LONGEST for the reading as a whole
ALL_LONGEST = const(18)
QUORUM = const(19)  # the fewest motes that can speak for the site
# and the settings.
END = const(20)  # of the channels
MODEL_END = const(21)  # of those that the site's model has, which come first; 0 if one is lacking
HALF_LIFE_S = const(22)
REACH = const(23)  # the deviations, times 256, that score SCORE_LIMIT
ENOUGH = const(24)  # readings to learn from
PERCENT = const(25)
FULL = const(26)  # the pressure that raises an alarm
INTERVAL_MS = const(27)
WAIT_S = const(28)  # for the site's word on a channel that has not moved

# A voice is a neighbour that has been heard lately.
NAME = const(0)
SILENCE = const(1)  # 1 + the ticks since then; 0 in a row that is free
STAMP = const(2)  # when it spoke
STANCES = const(3)  # three bits for each channel
CLOCK_GAP_S = const(4)  # our time of day less its own; negative if not known
VOICE_WORDS = const(5)
FIRST_VOICE = const(29)
FIRST_CHANNEL = const(FIRST_VOICE + 16 * VOICE_WORDS)

# Stances: how a feature stands to what is usual for its mote
LACKING = const(0)
STEADY = const(1)
LEANING = const(2)
JUMPING = const(4)
FAR = const(6)
UPWARDS = const(1)  # added to the last three

# A channel. Its settings,
BELOW = const(0)
ABOVE = const(1)
ZERO = const(2)  # where the user's zero lies on the grid, plus SIGNED
# what outlasts relearning,
NOW = const(3)  # the last reading, be it a fault
ON = const(4)  # the reasons of its causes
ADOPTED = const(5)  # those that have ended so, until that is told
PAST_LIMIT = const(6)  # pressures: up by two for a bad reading, and down by one for a good one
FAILS = const(7)
FLAKY = const(8)  # up for each first failure in a row
# how far it has got,
SEEN = const(9)  # up to 256
LEARNED = const(10)  # up to ENOUGH
AGE_S = const(11)  # the time that the history stands for
TRUSTED = const(12)  # whether the tree may learn at all
STUCK = const(13)  # whether it has only ever read an absurd value
CALM = const(14)  # whether the last reading was learned
SLOWNESS = const(15)  # the history follows it at one part in so many of its speed; 0: not
FRESH = const(16)  # 1 if the next reading starts the level afresh; 2 if the last did
# its repeats,
RUN = const(17)  # of LAST
LONGEST = const(18)  # the longest run of a working sensor
MOVES = const(19)  # how often the reading has changed, up to 2
JUMPED = const(20)  # whether the run began with a jump out of LOW .. HIGH
THAW = const(21)  # the pressure of a frozen sensor
# its scores, and what they lead to,
STEP_SCORE = const(22)
HISTORY_SCORE = const(23)
RUNAWAY_SCORE = const(24)
DIARY_SCORE = const(25)  # apart or noisy
DEVIATIONS = const(26)  # from MEAN, times 256, plus SIGNED
PRESSURE = const(27)  # of the first three
SHARP = const(28)  # whether the pressure began beyond SCORE_FAR
EXCUSED = const(29)  # ticks for which the site shares its change
STANCE = const(30)
LEANS = const(31)  # ticks for which the stance holds
SUSPECT = const(32)  # whether the diary has stopped learning
# its alarms of late,
HELD = const(33)  # ticks of suspicion
DAY_SUM = const(34)  # of its deviations, in the day of that which is under way
DAY_LOW = const(35)
DAY_HIGH = const(36)
NEW_LEVEL = const(37)  # the mean deviation that has stood for
DAYS_STOOD = const(38)
REPEATS = const(39)  # days with an alarm that cleared,
SINCE_REPEAT = const(40)  # and ticks since the last
JUMP_TICKS = const(41)  # for which a jump that raised none is remembered; negative if it was down
LENT = const(42)  # 1 + the ticks in use of an allowance for brief REPEATS; 0 for any other
# lengths,
SHIFT = const(43)  # plus SIGNED
PEAK = const(44)  # the deviation that raised the last alarm
LEAST_PEAK = const(45)  # of the REPEATS
QUANTUM = const(46)  # the smallest move seen: the sensor's resolution
NOISE = const(47)  # the mean step from LEVEL, times 256
HABIT = const(48)  # a step that is usual here
TOLERANCE = const(49)  # of a step
FLOOR = const(50)  # of SCALE
SCALE = const(51)  # about one deviation of the history
ALLOWED_DOWN = const(52)  # deviations that have been accepted
ALLOWED_UP = const(53)
USUAL_WIDTH = const(54)  # of the bands around USUAL and EXPECTED; 0 for none
EXPECTED_WIDTH = const(55)
# and places.
LAST = const(56)  # the last reading that was no fault
LEVEL = const(57)  # the recent readings, smoothed
ANCHOR = const(58)  # the level before things became unusual
LOW = const(59)  # the least and the greatest reading learned,
HIGH = const(60)
ORDINARY_LOW = const(61)  # and of those that were not FAR
ORDINARY_HIGH = const(62)
USUAL = const(63)  # for this time of day
EXPECTED = const(64)  # by the neighbours
MEAN = const(65)  # of the history, times 256
SMOOTH = const(66)  # the last minutes' mean, times 256
CHANNEL_WORDS = const(67)

# A pair: for each channel in turn, one with each channel, itself included
COVARIANCE = const(0)
CORRELATION = const(1)  # plus 1, times 256
MAGNIFIER = const(2)  # 1 / sqrt(1 - correlation**2), times 256
PAIR_WORDS = const(3)

# A diary. A *spread* is a mean absolute deviation, times 64, above nine bits that count its ticks.
COUNT_BITS = const(9)
COUNT_MASK = const(511)
PARTS = const(8)  # of a day
PART = const(0)  # the one that is under way
TICKS = const(1)  # that it has learned from, up to its memory
IN_A_ROW = const(2)  # ticks without a gap, up to 2
FAR_TICKS = const(3)
SITE_TICKS = const(4)  # until a site event ends
TURNED_AWAY = const(5)  # whether a neighbour has found no link free
DISCORD = const(6)  # among the neighbours: now, and as a rule
USUAL_DISCORD = const(7)
QUICK_SUM = const(8)  # cumulative sums of evidence
SLOW_SUM = const(9)
SLOWEST_SUM = const(10)
RUNAWAY_SUM = const(11)
ROUGH_SUM = const(12)
AWAY = const(13)  # from what is usual, over the last hour, times 64
ROUGHNESS = const(14)  # of late, times 64
DRIFT = const(15)  # from the neighbours, over the last day, times 256
DRIFT_SPREAD = const(16)  # times 256
PREVIOUS = const(17)  # the values at the last tick and the one before
EARLIER = const(18)
MEANS = const(19)  # for each part of the day: the usual value, times 256,
AWAY_SPREADS = const(MEANS + PARTS)
ROUGH_SPREADS = const(AWAY_SPREADS + PARTS)
APART_SPREADS = const(ROUGH_SPREADS + PARTS)
FIRST_LINK = const(APART_SPREADS + PARTS)
# A link is a neighbour that predicts the feature. After its NAME:
QUIET = const(
    1
)  # as SILENCE; or, until the tick that follows a message, minus the SILENCE it ended
THEIRS = const(2)  # its last value, plus IS_SUSPECT
OURS = const(3)  # at that time; negative if the next tick's is nearer
RESIDUAL = const(4)
STACKING = const(5)  # its weight in the regression, times 65536
PRODUCT = const(6)  # the means of our deviation times its own, and of its own squared
SQUARE = const(7)
GAPS = const(8)  # for each part of the day: ours less theirs, times 256,
LINK_SPREADS = const(GAPS + PARTS)
LINK_WORDS = const(LINK_SPREADS + PARTS)
LINKS = const(8)
DIARY_WORDS = const(FIRST_LINK + LINKS * LINK_WORDS)
IS_SUSPECT = const(0x8000)

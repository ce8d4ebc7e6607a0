"""A simulated greenhouse: zones, a daily cycle, weather, seasons, and faults to inject.

house = Greenhouse(motes=12, days=14, seed=1)
house.offset(mote=3, day=9.5, by=5.0)
replay(house.readings_by_mote(), interval=house.interval_s)
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter

from motewise_sim.errors import InputError, flag, number, whole

DAY_S = 86400
MAX_VALUES = 500_000_000


@dataclass(frozen=True)
class Feature:
    """A quantity, its sensor, and how far each influence moves it from `usual` (an amplitude)."""

    name: str
    low: float
    high: float
    usual: float
    daily: float
    zonal: float
    seasonal: float
    weather: float
    noise: float
    resolution: float
    clip: tuple[float, float] = (-np.inf, np.inf)


FEATURES = (
    Feature("temperature", -40, 125, 22, 5, 7, 6, 0.8, 0.15, 0.01),
    Feature("humidity", -5, 105, 60, -10, 14, -6, 2.5, 0.6, 0.01, (0, 100)),
    Feature("co2", 0, 5000, 750, -150, 120, 40, 25, 10, 1),
    Feature("light", -100, 2000, 0, 800, 0, 150, 0, 4, 1, (0, np.inf)),
    Feature("pressure", 80000, 110000, 101325, 60, 0, 200, 600, 4, 0.18),
    Feature("soil_moisture", 0, 100, 40, -1.5, 12, 3, 1.5, 0.2, 0.1),
    Feature("soil_temperature", -40, 125, 18, 1.5, 4, 4, 0.4, 0.05, 0.0625),
    Feature("voltage", 2, 4, 3.1, 0.02, 0.02, 0.02, 0.005, 0.003, 0.001),
)


class Greenhouse:
    """`values[mote, reading, feature]`, from midnight in spring. Mote m stands in zone m % zones.

    `noise` scales the sensors' noise, and `coarseness` their resolution. A fault begins on `day`
    and lasts for `days`, or to the end; `faulty[mote, reading]` marks the readings it touched.
    """

    def __init__(
        self,
        motes: int = 12,
        days: float = 14,
        *,
        zones: int = 3,
        features: int = 2,
        interval_s: float = 300,
        seasons: bool = False,
        weather: float = 1.0,
        noise: float = 1.0,
        coarseness: float = 1.0,
        seed: int = 0,
    ) -> None:
        self.features = FEATURES[: whole("features", features, 1, len(FEATURES))]
        self.interval_s = number("interval_s", interval_s, 0.1, 1e6)
        self.zones = whole("zones", zones, 1, MAX_VALUES)
        readings = round(number("days", days, interval_s / DAY_S, 1e6) * DAY_S / interval_s)
        if max(whole("motes", motes, 1), zones) * readings * features > MAX_VALUES:
            raise InputError(
                f"a greenhouse has at most {MAX_VALUES:,} values: take fewer motes, zones or days"
            )
        self.seconds = np.arange(readings) * self.interval_s
        self._rng = np.random.default_rng(whole("seed", seed, 0))
        self._noise = number("noise", noise, 0, 1e6)
        self._coarseness = number("coarseness", coarseness, 1e-9, 1e6)
        seasons, weather = flag("seasons", seasons), number("weather", weather, 0, 1e6)
        self._climates = [self._climate(each, seasons, weather) for each in self.features]
        self.values = np.stack([self._measure(mote % zones) for mote in range(motes)])
        self.faulty = np.zeros(self.values.shape[:2], dtype=bool)

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """What the sensors could report, as a fleet's config would give it."""
        return {feature.name: (feature.low, feature.high) for feature in self.features}

    def readings_by_mote(self) -> dict[int, NDArray[np.float64]]:
        return dict(enumerate(self.values))

    # Faults

    def freeze(
        self, mote: int, day: float, days: float = np.inf, feature: int | None = None
    ) -> None:
        """Repeat one reading, of one feature or of all."""
        which = slice(None) if feature is None else self._column(feature)
        span = self._fault(mote, day, days)
        self.values[mote, span, which] = self.values[mote, span, which][:1]

    def stick(
        self, mote: int, day: float, days: float = np.inf, at: float = 85.0, feature: int = 0
    ) -> None:
        at, feature = number("at", at), self._column(feature)
        self.values[mote, self._fault(mote, day, days), feature] = at

    def offset(
        self, mote: int, day: float, days: float = np.inf, by: float = 5.0, feature: int = 0
    ) -> None:
        by, feature = number("by", by), self._column(feature)
        self.values[mote, self._fault(mote, day, days), feature] += by

    def lose(self, mote: int, day: float, days: float = np.inf) -> None:
        self.values[mote, self._fault(mote, day, days)] = np.nan

    def move(self, mote: int, day: float, days: float = np.inf, zone: int | None = None) -> None:
        """Read like another zone: by default the next."""
        if zone is not None:
            whole("zone", zone, -self.zones, self.zones - 1)
        span = self._fault(mote, day, days)
        zone = (mote + 1) % self.zones if zone is None else zone
        self.values[mote, span] = self._measure(zone)[span]

    def _column(self, feature: int) -> int:
        return whole("feature", feature, -len(self.features), len(self.features) - 1)

    def _fault(self, mote: int, day: float, days: float) -> slice:
        whole("mote", mote, -len(self.values), len(self.values) - 1)
        day = number("day", day)
        if not (isinstance(days, float) and days == np.inf):
            number("days", days, 0)
        span = slice(*np.searchsorted(self.seconds, [day * DAY_S, (day + days) * DAY_S]))
        self.faulty[mote, span] = True
        return span

    # The healthy house

    def _climate(self, feature: Feature, seasons: bool, weather: float) -> NDArray[np.float64]:
        """One feature in each zone, before any sensor has read it."""
        days = self.seconds / DAY_S
        sun = -np.cos(2 * np.pi * days) * (1 + 0.15 * weather * self._wander())
        shared = feature.usual + feature.daily * sun + feature.weather * weather * self._wander()
        if seasons:
            shared += feature.seasonal * np.sin(2 * np.pi * days / 365)
        # Zones run from cool to warm, and take their places in other features at random.
        places = np.linspace(-1, 1, self.zones) if self.zones > 1 else np.zeros(1)
        if feature is not FEATURES[0]:
            places = self._rng.permutation(places)
        return shared + feature.zonal * places[:, None]

    def _wander(self) -> NDArray[np.float64]:
        """A smooth random curve of unit deviation that changes over a day or two."""
        keep = np.exp(-self.interval_s / (0.75 * DAY_S))
        lead_in = round(4 * DAY_S / self.interval_s)
        shocks = self._rng.standard_normal(lead_in + len(self.seconds))
        curve = lfilter([1.0], [1, -2 * keep, keep**2], shocks)[lead_in:]
        return curve * np.sqrt((1 - keep**2) ** 3 / (1 + keep**2))

    def _measure(self, zone: int) -> NDArray[np.float64]:
        columns = []
        for feature, climate in zip(self.features, self._climates, strict=True):
            bias = self._rng.normal(0, feature.noise)
            errors = self._rng.normal(bias, feature.noise * self._noise, len(self.seconds))
            step = feature.resolution * self._coarseness
            columns.append(np.clip(np.round((climate[zone] + errors) / step) * step, *feature.clip))
        return np.stack(columns, axis=1)

from motewise.verdict.judge import HALF_LIFE_HOURS, SCORE_LIMIT, SCORE_TOP, VERDICTS, Judge

__all__ = ("HALF_LIFE_HOURS", "SCORE_LIMIT", "SCORE_TOP", "VERDICTS", "Judge")

from motewise.verdict.judge import SCORE_LIMIT, SCORE_TOP, VERDICTS, Judge

__all__ = ("SCORE_LIMIT", "SCORE_TOP", "VERDICTS", "Judge")

"""The settings of `history` and `predict`."""

import re
from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator

from rankspark.settings.base import Location, flag, option
from rankspark.settings.log import FileSettings
from rankspark.settings.ranking import RankSettings


def _calendar_length(text: str) -> str:
    if not (found := re.fullmatch(r"([1-9]\d{0,3}) *([dwmy])", text.strip().lower())):
        raise ValueError("should be a whole number of days, weeks, months or years, such as 1d, 2w, 3m or 1y")
    return found[1] + found[2]


class HistorySettings(RankSettings):
    REFUSED: ClassVar = ("keep_runs", "max_shrink", "max_turnover", "output_table", "table_mode")

    every: Annotated[str, AfterValidator(_calendar_length)] = option(
        ..., "1y", "The length of a period, in days, weeks, months (m) or years."
    )
    output: Location | None = option(None, "DIR", "Write history.csv, history.parquet and history.html here.")

    def conflicts(self) -> list[str]:
        if given := [name for name in self.REFUSED if name in self.model_fields_set]:
            return [f"{flag(name)} is for publishing one board, with rank." for name in given]
        return super().conflicts() + (
            [] if self.time else ["History needs --time COL to say when each row happened."]
        )


class HistoryCommand(FileSettings, HistorySettings):
    pass


class PredictCommand(FileSettings):
    from_: Location = option(..., "DIR", "The --output folder of a run.")
    run: str | None = option(None, "ID", "One of its runs. By default the latest.")
    decimal: Literal["point", "comma"] | None = option(None, "", "The decimal mark, where 1,234 is unclear.")
    output: Location | None = option(
        None, "PATH", "One file, if it ends in .csv, .json or .jsonl; otherwise a folder of Parquet."
    )

"""From an array recording to a transcript of each speaker."""

from tsasr.meeting.pipeline import meeting

__all__ = ["meeting"]

"""A model as one self-contained HTML page."""

from shrinkwise.report.page import render_report

__all__ = ["render_report"]

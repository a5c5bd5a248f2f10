"""report.html for each region, and index.html over the regions: pages that need no network and no scripts."""

from climbma.batch.report.pages import write_index, write_report

__all__ = ["write_index", "write_report"]

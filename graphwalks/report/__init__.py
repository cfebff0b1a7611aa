"""The summary of a chain, for a terminal, a notebook, a web page or a program."""

lazy from graphwalks.report.builder import analyze
lazy from graphwalks.report.report import Report

__all__ = ["Report", "analyze"]

"""The utilisation report: how much the rooms were used, as a page, a spreadsheet and a weekly message."""

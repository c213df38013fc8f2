"""Plug-ins: functions that an operator adds to the expression language. Policies themselves stay data."""

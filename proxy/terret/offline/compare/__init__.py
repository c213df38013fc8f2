"""Ceiling minus mismatch: what a harness allows at best, and how much of that a model throws away.

A *probe* is a logged request. Each is put through every harness, to a target model and to a teacher, several times.
The two models' actions give each task a ceiling and a mismatch, and harnesses are compared task by task.
"""

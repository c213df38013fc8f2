"""What Terret keeps: episodes with their turns and feedback, and the pins that hold prompts steady.

`recorder` is the server's side and `store` everyone else's. `episodes` is what they hand out. A request is cut into
*pieces*, each kept once under its hash, and a turn names only the pieces that an earlier turn did not have.
"""

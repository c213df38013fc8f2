"""What is said of secrets that were masked."""

SENTENCES: dict[str, str] = {
    "masking.note": "{mask} stands for a secret that you may not see. The real value is still in place.",
    "masking.call": (
        "This call holds {mask}, which is not the real value and would replace it. "
        "Leave the lines with secrets as they are, or refer to a secret by its variable or file."
    ),
    "masking.refused": "I stopped a step that would have written a placeholder in the place of a secret.",
}

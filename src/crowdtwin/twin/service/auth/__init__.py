"""Who may do what: tokens, sign-ins, and the limits on one caller."""

"""Search spaces, the plan that a space becomes, and the record of its trials."""

"""The administrator: groups, enrolment, removal, terminals, tokens and backups."""

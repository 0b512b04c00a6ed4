/*
 * Running a table owner's code for somebody else.
 */
#ifndef THERMOS_WARM_RIGHTS_H
#define THERMOS_WARM_RIGHTS_H

typedef struct SavedRights
{
	Oid user;
	int security_context;
	int settings_level; /* 0 if the settings were left alone */
} SavedRights;

extern void warm_become_owner(Oid owner, bool runs_user_code, SavedRights *saved);
extern void warm_restore_rights(const SavedRights *saved);

#endif

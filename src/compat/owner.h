/*
 * Giving one object to another role, as REASSIGN OWNED does for all of a role's.
 */
#ifndef THERMOS_COMPAT_OWNER_H
#define THERMOS_COMPAT_OWNER_H

#include "catalog/objectaddress.h"

/*
 * For an extension and its members.  An object that does not belong to old_owner is
 * left alone.  The caller is a superuser.
 */
extern void compat_reassign_object(const ObjectAddress *object, Oid old_owner,
								   Oid new_owner);

#endif

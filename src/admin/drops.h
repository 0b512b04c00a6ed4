/*
 * Keeping users' tables from being dropped along with the extension.  README.md in
 * this directory says which commands would do that, and what stops each.
 */
#ifndef THERMOS_ADMIN_DROPS_H
#define THERMOS_ADMIN_DROPS_H

/* Installs the hook that refuses a cascade into the access method. */
extern void drop_check_init(void);

/* Installs the hook that lets the extension be created in pg_catalog. */
extern void catalog_home_init(void);

#endif

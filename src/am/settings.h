/*
 * The definition of every setting.
 */
#ifndef THERMOS_AM_SETTINGS_H
#define THERMOS_AM_SETTINGS_H

extern void settings_define(void);

#endif

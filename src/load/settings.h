/*
 * The switches for the two halves of loading.
 */
#ifndef THERMOS_LOAD_SETTINGS_H
#define THERMOS_LOAD_SETTINGS_H

extern bool thermos_batch_loads;
extern bool thermos_freeze_on_load;

extern void load_define_settings(void);

#endif

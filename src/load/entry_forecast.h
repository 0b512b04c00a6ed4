/*
 * Foreseeing that a row's index entries will go in without an error (L6).
 *
 * A queued row reaches the indexes only after later rows have been computed.  If one
 * of those failed first, the statement would report another error than heap does.
 * So only a row that no index can refuse may be queued.
 */
#ifndef THERMOS_LOAD_ENTRY_FORECAST_H
#define THERMOS_LOAD_ENTRY_FORECAST_H

#include "nodes/execnodes.h"

typedef struct EntryForecast EntryForecast;

extern bool entry_forecast_is_possible(const ResultRelInfo *target);
extern EntryForecast *entry_forecast_begin(const ResultRelInfo *target);
extern bool entry_forecast_accepts(EntryForecast *forecast, TupleTableSlot *row);

#endif

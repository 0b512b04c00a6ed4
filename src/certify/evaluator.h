/*
 * Computing index entries for vacuum, which must outlive an expression that fails.
 */
#ifndef THERMOS_CERTIFY_EVALUATOR_H
#define THERMOS_CERTIFY_EVALUATOR_H

#include "warm/entry.h"

typedef struct Evaluator Evaluator;

extern Evaluator *evaluator_create(Relation table, int most_indexes);
extern void evaluator_add_index(Evaluator *evaluator, Relation index);
extern IndexEval *evaluator_get(Evaluator *evaluator, int position);
extern IndexEval *evaluator_get_if_ready(const Evaluator *evaluator, int position);
extern bool evaluator_needs_subtransactions(const Evaluator *evaluator);
extern bool evaluator_avoids_toast(const Evaluator *evaluator);
extern bool evaluator_try(Evaluator *evaluator, bool any_toasted, void (*step)(void *),
						  void *argument);

#endif

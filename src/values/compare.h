/*
 * Whether a stored value has the bytes of one in memory (T1).
 */
#ifndef THERMOS_VALUES_COMPARE_H
#define THERMOS_VALUES_COMPARE_H

extern bool values_are_same(const struct varlena *stored, const struct varlena *given,
							TransactionId *writer);

#endif

/*
 * Tests for use in Assert(): which buffer pins and locks this process holds.
 *
 * A temporary table's buffers are local and are never locked.  Such a buffer counts as
 * locked in any mode while it is pinned, and also as not locked.  So never negate one of
 * these tests: use its opposite.
 */
#ifndef THERMOS_COMMON_ASSERTS_H
#define THERMOS_COMMON_ASSERTS_H

#include "miscadmin.h"
#include "storage/buf_internals.h"
#include "storage/bufmgr.h"
#include "storage/lwlock.h"

#ifdef USE_ASSERT_CHECKING

static inline LWLock *
shared_buffer_content_lock(Buffer buffer)
{
	return BufferDescriptorGetContentLock(GetBufferDescriptor(buffer - 1));
}

/* The server keeps a process's pins private, but BufferGetBlockNumber asserts one. */
static inline bool
buffer_is_pinned(Buffer buffer)
{
	return BufferIsValid(buffer) && BlockNumberIsValid(BufferGetBlockNumber(buffer));
}

/* In either mode. */
static inline bool
buffer_is_locked(Buffer buffer)
{
	return buffer_is_pinned(buffer) &&
		   (BufferIsLocal(buffer) ||
			LWLockHeldByMe(shared_buffer_content_lock(buffer)));
}

/* Also the test for a cleanup lock: others may pin the buffer once that has been granted. */
static inline bool
buffer_is_locked_exclusively(Buffer buffer)
{
	return buffer_is_pinned(buffer) &&
		   (BufferIsLocal(buffer) ||
			LWLockHeldByMeInMode(shared_buffer_content_lock(buffer), LW_EXCLUSIVE));
}

static inline bool
buffer_is_pinned_but_not_locked(Buffer buffer)
{
	return buffer_is_pinned(buffer) &&
		   (BufferIsLocal(buffer) ||
			!LWLockHeldByMe(shared_buffer_content_lock(buffer)));
}

/* For code that may read a catalog, fetch TOAST, run an expression or wait. */
static inline bool
no_buffer_is_locked(void)
{
	return !LWLockAnyHeldByMe(shared_buffer_content_lock(1), NBuffers,
							  sizeof(BufferDescPadded));
}

static inline bool
in_critical_section(void)
{
	return CritSectionCount > 0;
}

static inline bool
outside_critical_section(void)
{
	return CritSectionCount == 0;
}

#endif

#endif

/*
 * For servers configured against a C library that had xlocale.h.  Newer ones
 * declare the same names in locale.h.
 */
#include <locale.h>

/* The assertions of the test programs that are written in C. The first failure ends the program. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition)                                              \
  do {                                                                \
    if (!(condition)) {                                               \
      fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition); \
      exit(1);                                                        \
    }                                                                 \
  } while (0)

#define CHECK_HAS(text, part)                                                                  \
  do {                                                                                         \
    if (strstr(text, part) == NULL) {                                                          \
      fprintf(stderr, "%s:%d: \"%s\" is not in \"%s\"\n", __FILE__, __LINE__, (part), (text)); \
      exit(1);                                                                                 \
    }                                                                                          \
  } while (0)

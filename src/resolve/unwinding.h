/*
 * A stage of the stream for other tools' recordings. It turns each event's snapshot into the
 * user part of its chain, with the binaries that this machine has, and passes every event on.
 */
#pragma once

#include "model/event.h"

struct unwinding;

int unwinding_create(struct sink next, struct unwinding **out, struct cb_error *err);
void unwinding_destroy(struct unwinding *unwinding);
struct sink unwinding_sink(struct unwinding *unwinding);

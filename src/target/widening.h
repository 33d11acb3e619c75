// Which type changes keep every value.
#pragma once

#include "pg/type.h"

namespace tablesync::target {

// Whether Widened can tell of the two which holds more, as for int and numeric, but not int and
// text.
bool AreOfOneKind(pg::Type left, pg::Type right);

// The type that a column of type `target` must get to hold every `source` value as well as its
// own. Nothing if it holds them already, or if no such type is known.
std::optional<pg::Type> Widened(pg::Type target, pg::Type source);

}  // namespace tablesync::target

// The option `naming`, and the names that a PostgreSQL table cannot have for its columns.
#pragma once

#include "core/text.h"

namespace tablesync::core {

enum class Naming { kKeep, kLower, kSnakeCase };

// `characters` spell a name, one to each item, since only the server knows the encoding.
std::string ApplyNaming(Naming naming, const Names& characters);

// With a trailing underscore, if it is the name of a system column.
std::string AvoidSystemColumn(const std::string& name);

}  // namespace tablesync::core

// What a composite or range type is made of, so that two servers' types can be compared.
#pragma once

#include "pg/spi.h"

namespace tablesync::pg {

// Rows of (path of field names, type, type modifier, whether it is a field).
using TypeParts = std::vector<Values>;

TypeParts PartsOf(Oid type);
// The same for a remote server, and its type $1.
extern const char* const kTypePartsSql;

core::Names FieldsOf(const TypeParts& parts);

// A composite's text has its fields by position. So it may go into another composite type only if
// that has the same names in the same order. True if either side is no composite.
bool HasFields(Type type, const core::Names& fields);

}  // namespace tablesync::pg

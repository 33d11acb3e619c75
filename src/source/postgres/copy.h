// Streams a query's rows with binary COPY.
#pragma once

#include "source/postgres/session.h"

namespace tablesync::source {

// Whether a built-in type's binary form means the same on every server, in every encoding.
bool HasPortableBinaryForm(Oid type);

// Columns that are not `binary` must be selected as text.
pg::Stream StreamCopy(PostgresSession& session, Fetch fetch);

}  // namespace tablesync::source

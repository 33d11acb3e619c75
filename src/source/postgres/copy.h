// Streams a query's rows with binary COPY.
#pragma once

#include "source/postgres/session.h"

namespace tablesync::source {

// Whether a built-in type's binary form means the same on every server, in every encoding.
bool HasPortableBinaryForm(Oid type);

// Columns that are not `binary` must be selected as text. With `releases_locks`, the locks that the
// query takes end with it.
pg::Stream StreamCopy(PostgresSession& session, Fetch fetch, bool releases_locks);

}  // namespace tablesync::source

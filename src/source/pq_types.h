// Which type of the warehouse a PostgreSQL source's column gets.
#pragma once

#include "source/pq_session.h"

namespace tablesync::source {

// Replaces the remote type in each column with the warehouse's.
void MapTypes(PqSession& session, Columns& columns);

// A composite's text has its fields by position. So it may go into another composite type only if
// that has the same names in the same order. True if either is no composite.
bool HasSameFields(const Column& column, pg::Type local);

}  // namespace tablesync::source

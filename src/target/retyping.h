// Whether a target's column can get another type.
#pragma once

#include "pg/relation.h"
#include "pg/spi.h"

namespace tablesync::target {

// What forbids it, such as "view report". Nothing if nothing does.
pg::Value ObstacleToRetyping(const pg::Table& table, const pg::Attribute& column);

// SQL that converts `value`, which stands for the column, to `type`. Nothing if one of the stored
// values would not come back from it as it was.
pg::Value LosslessCast(const pg::Table& table, const pg::Attribute& column, pg::Type type,
                       const std::string& value);

// Whether a run could store values of one type as the other.
bool IsConvertible(pg::Type from, pg::Type to);

}  // namespace tablesync::target

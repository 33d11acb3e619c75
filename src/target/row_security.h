// The beginnings of the statements that change a target's rows. Row security makes them pass over a
// row in silence, which would lose that change. So each throws if the policies let the job's owner
// see a row of the job that the statement could not reach.
#pragma once

#include "target/target.h"

namespace tablesync::target {

std::string UpdateOf(const Target& target);
std::string DeleteFrom(const Target& target);

}  // namespace tablesync::target

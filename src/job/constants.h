// The columns that a job adds to each row, and that mark out its share of the target.
#pragma once

#include "pg/spi.h"

namespace tablesync::job {

struct Constant {
  std::string name;
  pg::Type type;  // what a new target column gets
  std::string text;
};

// From the option `constants`, in the order of their names.
std::vector<Constant> ParseConstants(const pg::Value& json);

}  // namespace tablesync::job

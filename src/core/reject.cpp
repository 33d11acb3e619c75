#include "core/reject.h"

#include "core/error.h"

namespace tablesync::core {

void LimitRejects(std::size_t count, const std::string& example) {
  if (count <= kMostRejects) return;
  throw Error(
      sqlstate::kLimitExceeded,
      "more than " + std::to_string(kMostRejects) + " rows are bad, which is too many to set aside",
      "Mend what they have in common, or leave them out with filter.",
      "One of them has this error: " + example);
}

}  // namespace tablesync::core

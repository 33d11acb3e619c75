#include "run/describe.h"

#include "catalog/managed.h"

namespace tablesync::run {

job::Plan DescribeAndPlan(const catalog::Definition& job, source::Reader& reader,
                          const pg::Value& instance, ForeignTable foreign_table) {
  reader.Describe([&](const core::QualifiedName& table) {
    return foreign_table == ForeignTable::kRefresh && catalog::IsManaged(table);
  });
  return job::MakePlan(job.effective, reader.shape(), instance);
}

}  // namespace tablesync::run

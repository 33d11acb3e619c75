#include "read/open_source.h"

#include "catalog/managed.h"

namespace tablesync::read {

std::unique_ptr<source::Reader> Connect(const catalog::Definition& job, source::Sources& sources,
                                        const pg::Value& instance) {
  return std::make_unique<source::Reader>(core::JobSpec(job.effective), sources, instance);
}

job::Plan Describe(const catalog::Definition& job, source::Reader& reader,
                   const pg::Value& instance, ForeignTable foreign_table) {
  reader.Describe([&](const core::QualifiedName& table) {
    return foreign_table == ForeignTable::kRefresh && catalog::IsManaged(table);
  });
  return job::MakePlan(core::JobSpec(job.effective), reader.shape(), instance);
}

}  // namespace tablesync::read

#include "define/reset.h"

#include "catalog/checkpoints.h"
#include "catalog/managed.h"
#include "define/cursor_options.h"
#include "pg/session.h"
#include "run/describe.h"
#include "source/reader.h"

namespace tablesync::define {

using core::Error;
namespace sqlstate = core::sqlstate;

void ResetCheckpoint(const job::Job& job, const pg::Value& watermark, const pg::Value& instance) {
  if (instance && !job.HasInstances()) {
    throw Error(sqlstate::kInvalidParameter, job.definition.Label() + " has no instances",
                "Leave instance out.");
  }
  if (watermark && job.definition.Option("cursor") == "none") {
    throw Error(sqlstate::kInvalidParameter,
                job.definition.Label() + " has no cursor, and so no watermark",
                "Leave watermark out, or give the job a cursor.");
  }
  if (!watermark && job.HasInstances()) {
    catalog::StartOver(job.name(), instance);
    return;
  }
  if (job.HasInstances() && !instance) {
    throw Error(sqlstate::kInvalidParameter,
                job.definition.Label() + " has a watermark for each instance",
                "Say which, with instance.");
  }
  catalog::Checkpoint checkpoint = catalog::LoadCheckpoint(job.name(), instance.value_or(""));
  checkpoint.StartOver();
  if (watermark) {
    const pg::RoleSwitch owner(job::OwnerOf(job.definition));
    const pg::Settings settings(job::FixedSettings(job.definition));
    source::Sources sources(catalog::NotesOfServer);
    source::Reader reader(job.definition.effective, sources, instance);
    const job::Plan plan =
        run::PlanJob(run::DescribeStored(job.definition, reader), reader, instance);
    // Describing may have made the stored checkpoint forget some columns.
    checkpoint.columns = catalog::LoadCheckpoint(job.name(), instance.value_or("")).columns;
    checkpoint.watermark = CursorValue(plan.CursorType(), *watermark, "watermark");
    checkpoint.starts_over = false;
    checkpoint.had_rows = false;  // the watermark holds even if the target was emptied for it
  }
  catalog::SaveCheckpoint(job.name(), instance.value_or(""), checkpoint);
}

}  // namespace tablesync::define

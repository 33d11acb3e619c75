// The one way from a connected source to a plan, for runs, for defining and for sync_diff alike.
#pragma once

#include "catalog/known_shape.h"
#include "job/past.h"
#include "job/plan.h"
#include "source/reader.h"

namespace tablesync::run {

struct Described {
  catalog::Definition job;  // with options that have followed the source
  catalog::KnownShape known;
};

// Describes the source, and makes the job follow its changes. This saves neither part of the
// result.
void Describe(Described& described, source::Reader& reader);
// The same for a stored job, which it saves unless the transaction is read-only.
Described DescribeStored(const catalog::Definition& job, source::Reader& reader);

// Jobs that share a target must all be described before one of them is planned. See job::MakePlan
// for `instance`.
job::Plan PlanJob(const Described& described, const source::Reader& reader,
                  const pg::Value& instance);

}  // namespace tablesync::run

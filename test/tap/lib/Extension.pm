package Extension;

# Describes the extension's objects in a database, so that two installs can be compared.

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);

our @EXPORT_OK = qw(objects_sql);

sub objects_sql {
    return <<~'SQL';
    SELECT pg_describe_object(classid, objid, 0), obj_description(objid, classid::regclass::name),
      CASE classid
        WHEN 'pg_proc'::regclass THEN concat(pg_get_functiondef(objid), (SELECT proacl FROM pg_proc WHERE oid = objid))
        WHEN 'pg_class'::regclass THEN concat_ws(' ', pg_get_viewdef(objid),
          (SELECT (relacl, reloptions) FROM pg_class WHERE oid = objid),
          (SELECT array_agg((attname, atttypid::regtype, attnotnull, atthasdef) ORDER BY attnum)
           FROM pg_attribute WHERE attrelid = objid AND NOT attisdropped),
          (SELECT array_agg(d ORDER BY d) FROM pg_index, pg_get_indexdef(indexrelid) d WHERE indrelid = objid),
          (SELECT array_agg((d, tgenabled) ORDER BY d) FROM pg_trigger t, pg_get_triggerdef(t.oid) d WHERE tgrelid = objid),
          objid = ANY (extconfig))
      END
    FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
    WHERE deptype = 'e' AND extname = 'pg_tablesync' ORDER BY 1
    SQL
}

1;

# Jobs survive pg_upgrade.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils qw(system_or_bail);
use Rig qw(literal start_node);
use Source;
use Test::More;

plan skip_all => 'OLD_PG_CONFIG names no older PostgreSQL to upgrade from'
  if !$ENV{TABLESYNC_OLD_INSTALL};

my $node = start_node('current');

my $source = Source->postgres( $node, 'origin' );
$source->sql('CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)');
my @init = ( extra => [qw(--encoding UTF8 --locale C.UTF-8 --data-checksums)] );
my $old = PostgreSQL::Test::Cluster->new( 'old', install_path => $ENV{TABLESYNC_OLD_INSTALL} );
$old->init(@init);
$old->start;
$old->safe_psql( 'postgres',
        'CREATE EXTENSION pg_tablesync; SELECT sync_add_source(\'src\', '
      . literal( $source->uri )
      . <<~'SQL' );
    );
    SELECT sync_add_tables('src', 'dw'), sync_create_job('new rows', 'src.t', 'appended', 'append', lookback => '0');
    SELECT sync_create_group('one', root => 'one.t');
    SELECT sync_create_job('one.t', 'src.t', 'one_t', filter => 'id = {INSTANCE}', job_group => 'one');
    SELECT sync_run('src'), sync_run('new rows'), sync_get('one', 1);
    SQL

# A job's age goes on growing.
my $state = join q{}, 'SET timezone = UTC;',
  map { "SELECT to_jsonb(v) - 'age' FROM sync_$_ v ORDER BY 1;" } qw(jobs groups runs status);
my $before = $old->safe_psql( 'postgres', $state );

# PostgreSQL 15.20 gives every column an option that the pg_upgrade of 18.6 cannot restore.
$old->safe_psql( 'postgres',
    q{UPDATE pg_attribute SET attoptions = NULL WHERE attoptions[1] LIKE 'pg_attver=%'} );
$old->stop;

my $new = PostgreSQL::Test::Cluster->new('new');
$new->init(@init);
$new->append_conf( 'postgresql.conf', q{shared_preload_libraries = 'pg_tablesync'} );
chdir $new->basedir;
system_or_bail(
    'pg_upgrade',
    '--no-sync',
    "--old-bindir=$ENV{TABLESYNC_OLD_INSTALL}/bin",
    '--old-datadir=' . $old->data_dir,
    '--new-datadir=' . $new->data_dir,
    '--socketdir=' . $new->host,
    '--old-port=' . $old->port,
    '--new-port=' . $new->port
);
chdir q{/};
$new->start;
is( $new->safe_psql( 'postgres', $state ), $before, 'jobs, groups and the log survive pg_upgrade' );
$source->sql('INSERT INTO t VALUES (2)');
is(
    $new->safe_psql(
        'postgres',
        q{SELECT rows_read FROM sync_run('new rows'); SELECT status FROM sync_get('one', 1)}
    ),
    "1\nskipped",
    'so do watermarks and instances'
);
is( $new->safe_psql( 'postgres', q{SELECT rows_read, rows_inserted FROM sync_run('src')} ),
    '2|1', 'saved transaction ids are not trusted' );

done_testing();

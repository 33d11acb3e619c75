# Runs leave no memory, file or connection behind in their session.

use strict;
use warnings FATAL => 'all';

use Rig qw(each_reader);
use Test::More;

# Memory and descriptors are compared after a warm-up, which fills the server's caches.
my $RUNS = $ENV{TABLESYNC_LEAK_RUNS} // 150;

# The server keeps the files of tables and of its log open as it pleases.
my $MEASURE = <<~'SQL';
    SELECT probe_heap_kilobytes();
    SELECT pg_backend_pid() AS pid \gset
    \setenv BACKEND :pid
    \! find /proc/$BACKEND/fd -type l -printf '%l\n' | grep -cvE '/(base/[0-9]+|global|pg_wal)/'
    SQL

each_reader(
    sub {
        my ($leaky) = @_;
        $leaky->source->sql(
            q{CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a')});
        $leaky->job( 't', mode => 'history' );

        # The server itself keeps a kilobyte for each CREATE TABLE that is rolled back.
        $leaky->sql('CREATE TABLE bad (id int PRIMARY KEY, v text)');
        $leaky->job( 'bad', source => 'src.t', after_sql => 'SELECT 1 / 0' );
        $leaky->sql("CREATE FUNCTION probe_heap_kilobytes() RETURNS bigint LANGUAGE c AS '$ENV{TESTDIR}/tablesync_probe.so'");
        my $round = qq{SELECT FROM sync_run('t', recheck => true);\n} x 9
          . q{DO $$ BEGIN PERFORM sync_run('bad'); EXCEPTION WHEN division_by_zero THEN END $$;};
        my ( $memory, $files, $later_memory, $later_files ) =
          $leaky->sql( $round x 5 . $MEASURE . $round x ( $RUNS / 10 ) . $MEASURE ) =~ /(\d+)/gx;
        $leaky->is( $later_files, $files || 'some', "$RUNS runs leave no file or connection open" );
      SKIP: {
            skip 'AddressSanitizer keeps freed memory', 1 if $ENV{ASAN_OPTIONS};
            cmp_ok( $later_memory - $memory, '<', 1024, $leaky->reader . ': and no memory' );
        }
    }
);

done_testing();

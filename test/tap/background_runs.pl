# Background runs commit chunk by chunk, and resume after a crash.

use strict;
use warnings FATAL => 'all';

use Rig qw(each_reader start_node);
use Test::More;

my $node = start_node( 'crashing', q{shared_preload_libraries = 'pg_tablesync'} );

sub backfill {
    my ( $rig, $name, %options ) = @_;
    $rig->sql(<<~"SQL");
        CREATE TABLE $name (id int PRIMARY KEY, m int);
        CREATE TRIGGER wait BEFORE INSERT ON $name FOR EACH ROW WHEN (NEW.id = 450) EXECUTE FUNCTION wait();
        SQL
    $rig->job( $name, source => 'src.big', chunk_size => 100, %options );
    $rig->sql('TRUNCATE gate');
    my $run = $rig->sql("SELECT sync_start('$name')");
    $rig->await(
        qq{SELECT wait_event = 'PgSleep' FROM sync_progress JOIN pg_stat_activity USING (pid) WHERE job = '$name'}
    );
    $rig->is(
        $rig->rows( $name, 'count(*)' )
          . $rig->rows( "sync_wait($run, '10 ms')", 'status, rows_inserted' ),
        '400running|400',
        "$name: finished chunks are committed"
    );
    return $run;
}

each_reader(
    sub {
        my ($rig) = @_;
        $rig->source->sql(
            'CREATE TABLE big (id int PRIMARY KEY, m int); INSERT INTO big SELECT n, floor(n / 250) FROM '
              . $rig->source->series(1000) );
        $rig->sql(<<~'SQL');
            CREATE TABLE gate ();
            CREATE FUNCTION wait() RETURNS trigger LANGUAGE plpgsql AS
              'BEGIN WHILE NOT EXISTS (TABLE gate) LOOP PERFORM pg_sleep(0.05); END LOOP; RETURN NEW; END';
            SQL
        my $run = backfill( $rig, 'cancelled', mode => 'upsert', cursor => 'none' );
        $rig->is(
            $rig->sql(q{SELECT sync_cancel('cancelled')})
              . $rig->rows( "sync_wait($run)", 'status, rows_inserted' ),
            'tfailed|400',
            'a cancelled run keeps its chunks'
        );
        $rig->is( $rig->sql(q{SELECT sync_cancel(job), next_run FROM sync_status}),
            'f|', 'and is not tried again' );
        $rig->sql('INSERT INTO gate DEFAULT VALUES');
        $rig->is(
            $rig->rows( q{sync_wait(sync_start('cancelled'))}, 'status, rows_read, rows_inserted' ),
            'succeeded|600|600',
            'the next one resumes'
        );

        $run = backfill( $rig, 'killed', mode => 'append', cursor => 'm', lookback => 0 );
        my $offset = -s $node->logfile;
        kill KILL => $rig->sql('SELECT pid FROM sync_progress');
        $node->wait_for_log( qr/ready\sto\saccept/x, $offset );
        $rig->is( $rig->rows( "sync_wait($run)", 'status' ),
            'interrupted', 'a killed run is interrupted' );
        $rig->await(q{SELECT next_run IS NOT NULL FROM sync_status WHERE job = 'killed'});
        $rig->sql(
            q{INSERT INTO gate DEFAULT VALUES; UPDATE tablesync.run SET finished_at = finished_at - interval '1 minute'; SELECT sync_alter_job('killed', retries => 3)}
        );
        $rig->await(q{SELECT health = 'ok' FROM sync_status WHERE job = 'killed'});
        $rig->is(
            $rig->rows( 'killed', 'count(*), sum(id)' )
              . $rig->last_run( 'killed', 'rows_inserted, started_by' ),
            '1000|500500600|scheduler',
            'and resumes by itself, with nothing lost'
        );

        $run = backfill( $rig, 'widened', mode => 'upsert', cursor => 'm', lookback => 0 );
        $rig->is(
            $rig->sql(
                q{SELECT rows_read > 400 AND bar ~ '^\[#*\.+\]$' AND rows_per_second > 0 FROM sync_progress}
            ),
            't',
            'progress counts across chunks'
        );
        $rig->sql( q{SELECT sync_cancel('widened'); SELECT sync_wait(}
              . $run
              . '); INSERT INTO gate DEFAULT VALUES' );
        $rig->source->sql('ALTER TABLE big ADD extra int DEFAULT 7');
        $rig->sql(q{SELECT sync_wait(sync_start('widened'))});
        $rig->is( $rig->rows( 'widened', 'count(extra)' ),
            1000, 'a new column is filled for the earlier chunks' );

        $rig->job(
            'limited',
            source => 'src.big',
            mode => 'append',
            chunk_size => 100,
            max_rows => 250
        );
        $rig->is( $rig->rows( q{sync_wait(sync_start('limited'))}, 'rows_inserted, watermark' ),
            '250|250', 'max_rows holds across chunks' );
        $rig->has(
            $rig->sql(qq{LISTEN tablesync; SELECT FROM sync_run('limited')}),
            [ '"job": "limited"', '"status": "succeeded"' ],
            'a finished run is announced'
        );
    },
    warehouse => $node
);
my $rig = Rig->new( warehouse => $node );
$rig->sql(q{CREATE TABLE slow AS SELECT generate_series(1, 11) AS id; ANALYZE slow});
$rig->sql(q{SELECT sync_create_group('slow')});
$rig->job(
    $_,
    source => 'slow',
    job_group => 'slow',
    filter => q{pg_sleep(id / 11 * 5.2)::text = ''}
) for qw(first second);
$rig->run('slow');
$rig->has(
    $rig->messages,
    [ 'NOTICE', 'job "second": reading, 11 rows read (99%)' ],
    'a long sync_run reports its progress, though each of its jobs is short'
);

done_testing();

# Random changes and failures, checked against a model after every run.

use strict;
use warnings FATAL => 'all';

use Logged qw(each_log);
use Model
  qw(change counts_sql create_jobs expect_run expected_rows job_names log_in_quickly pick rows_sql);
use Rig qw(each_reader);
use Test::More;

# A step is one run of one job, with the check of its counts and rows.
my $STEPS = $ENV{TABLESYNC_MODEL_STEPS} // 400;
my $SEED = $ENV{TABLESYNC_SEED} // 1;

my @NAMES = job_names();

# Filling a column counts as an update, so it is checked apart from the other changes.
sub add_column {
    my ( $rig, $model, $round ) = @_;
    $rig->source->sql( "ALTER TABLE t ADD c$round int DEFAULT $round"
          . ( $model->{added} ? ", DROP c$model->{added}" : q{} ) );
    $model->{added} = $round;
    expect_run( $model, $_ ) for @NAMES;
    my $sql = join q{}, map {
        qq{SELECT FROM sync_run('$_'); SELECT count(DISTINCT id) FROM "$_" WHERE c$round = $round;}
    } @NAMES;
    return ( $rig->sql($sql) =~ s/\s+//grx, keys( %{ $model->{source} } ) x @NAMES );
}

# Commits and rollbacks that leave the rows as they are, but give them new transaction ids.
sub churn {
    my $id = int rand 14;
    return
      "UPDATE t SET m = m WHERE id = $id; BEGIN; DELETE FROM t; INSERT INTO t (id, m) VALUES (99, 0); ROLLBACK;\n"
      x 60;
}

# Runs $sql alone, beside a busy writer, or beside one whose open transaction the next round must find.
sub beside_writer {
    my ( $rig, $model, $sql ) = @_;
    my $source = $rig->source;
    my $kind = rand;
    if ( $kind < 0.3 ) {
        my $writer = $source->in_background( churn() );
        my $out = $rig->sql($sql);
        $writer->();
        return $out;
    }
    return $rig->sql($sql) if $kind > 0.6;
    my $writer = $source->hold(
        join "\n",
        'BEGIN; SAVEPOINT s;',
        ( map { change($model) } 1 .. 3 ),
        'RELEASE SAVEPOINT s'
    );
    my $out = $rig->sql($sql);
    $writer->('COMMIT');
    return $out;
}

# The changes are committed while a run that has its snapshot waits for the target.
sub commit_in_mid_run {
    my ( $rig, $model ) = @_;
    my $name = pick(@NAMES);
    my @expected = ( expect_run( $model, $name ), expected_rows( $model, $name ) );
    my $lock = $rig->hold(qq{BEGIN; LOCK "$name"});
    my $run = $rig->in_background( 'SET client_min_messages = error;' . counts_sql($name) );
    $rig->await('SELECT count(*) = 1 FROM pg_locks WHERE NOT granted');
    $rig->source->sql( join "\n", map { change($model) } 1 .. 3 );
    $lock->('COMMIT');
    return ( $run->() . "\n" . $rig->sql( rows_sql($name) ), join "\n", @expected );
}

sub round_holds {
    my ( $rig, $model, $round ) = @_;
    $rig->source->sql( join "\n", 'SELECT 1;', map { change($model) } 1 .. rand 5 );
    my $adds_column = !$model->{bad} && $round % 40 == 0 && ( $round < 400 || $round % 400 == 0 );
    my ( $sql, @expected ) = (q{});
    for my $name ( grep { $round == 1 || $adds_column || rand() < 0.7 } @NAMES ) {
        if ( $round > 1 && rand() < 0.05 ) {
            $sql .=
              "DO \$\$ BEGIN SET LOCAL test.fail = on; PERFORM sync_run('$name'); RAISE SQLSTATE 'P0009'; EXCEPTION WHEN division_by_zero THEN END \$\$;\n"
              . rows_sql($name);
            push @expected, expected_rows( $model, $name );
        }
        $model->{steps}++;
        $sql .= counts_sql($name) . rows_sql($name);
        push @expected, expect_run( $model, $name ), expected_rows( $model, $name );
    }
    my @outcome = (
        $adds_column ? $rig->sql($sql) : beside_writer( $rig, $model, $sql ),
        join "\n", @expected
    );

    # A wrapper takes its snapshot only when it reads, and so does SQL Server.
    @outcome = commit_in_mid_run( $rig, $model )
      if $round % 5 == 3 && $rig->reader !~ /fdw|sqlserver/x && $outcome[0] eq $outcome[1];
    @outcome = add_column( $rig, $model, $round ) if $adds_column && $outcome[0] eq $outcome[1];
    return 1 if $outcome[0] eq $outcome[1];
    diag("seed $SEED, round $round:\n$sql\ngot:\n$outcome[0]\nexpected:\n$outcome[1]");
    return 0;
}

sub start {
    my ( $rig, @options ) = @_;
    srand $SEED;
    log_in_quickly($rig);
    $rig->never_give_way;
    $rig->source->sql('CREATE TABLE t (id int PRIMARY KEY, v varchar(5), m int NOT NULL)');

    # Making the slot would wait for a writer that waits for the run.
    if ( $rig->isa('Logged') ) { $rig->loaded('first'); $rig->sql(q{SELECT sync_drop_job('first')}) }
    my $may_fail = q{SELECT 1 / (current_setting('test.fail', true) IS DISTINCT FROM 'on')::int};
    return create_jobs( $rig, after_sql => $may_fail, @options );
}

sub check {
    my ( $rig, $bad, $steps ) = @_;
    my $model = { source => {}, clock => 1, steps => 0, bad => $bad };
    my ( $round, $holds ) = ( 0, 1 );
    $holds = round_holds( $rig, $model, ++$round ) while $holds && $model->{steps} < $steps;
    $rig->is( $holds, 1, "the model holds for $steps steps" . ( $bad ? ' with bad rows' : q{} ) );
    return if $rig->reader ne 'copy' && !$rig->isa('Logged');
    my $method = $rig->isa('Logged') ? 'log' : 'new transactions';
    return cmp_ok( $rig->sql("SELECT count(*) FROM sync_runs WHERE strategy LIKE '%$method%'"),
        '>', $steps / 10, "often by the source's $method" );
}

sub good_rows {
    my ($rig) = @_;
    start($rig);
    return check( $rig, undef, $STEPS / ( $rig->isa('Logged') ? 2 : 1 ) );
}

# A transform fails for one value, and a constraint for another. MySQL can also hold a NUL.
sub bad_rows {
    my ($rig) = @_;
    my %bad = ( q{'r'} => 'reading', q{'w'} => 'writing' );
    $bad{q{'\0'}} = 'reading' if $rig->source->is_mysql;
    start(
        $rig,
        on_bad_row => 'set_aside',
        transform => q{{"v": "CASE v WHEN 'r' THEN v::int::text ELSE v END"}}
    );
    $rig->sql( join q{},
        map { qq{SELECT sync_run('$_'); ALTER TABLE "$_" ADD CHECK (v <> 'w');} } @NAMES );
    return check( $rig, \%bad, $STEPS / ( $rig->isa('Logged') ? 4 : 2 ) );
}

each_reader( \&good_rows );
each_reader( \&bad_rows );
each_log( \&good_rows );
each_log( \&bad_rows );
done_testing();

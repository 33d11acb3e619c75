# Random changes and failures, checked against a model after every run.

use strict;
use warnings FATAL => 'all';

use List::Util qw(sum0);
use Rig qw(each_reader source_sql);
use Test::More;

# A step is one run of one job, with the check of its counts and rows.
my $STEPS = $ENV{TABLESYNC_MODEL_STEPS} // 400;
my $SEED = $ENV{TABLESYNC_SEED} // 1;

# Each job's options, and what the model does with a new, a changed and a vanished row.
my %JOBS = (
    mirror => [ [], qw(insert update delete) ],
    mirror_time => [ [ cursor => 'm', lookback => 2, chunk_size => 3 ], qw(insert update delete) ],
    mirror_mark => [ [ on_delete => 'mark' ], qw(insert update mark) ],
    keyless => [ [ key => 'none' ], qw(insert replace delete) ],
    full => [ [ mode => 'full' ], qw(insert reload delete) ],
    append => [ [ mode => 'append', cursor => 'm', lookback => 0 ], qw(insert keep keep) ],
    append_all => [ [ mode => 'append', cursor => 'none' ], qw(insert keep keep) ],
    upsert => [ [ mode => 'upsert', cursor => 'none' ], qw(insert update keep) ],
    upsert_time => [ [ mode => 'upsert', cursor => 'm', lookback => 0 ], qw(insert update keep) ],
    history => [ [ mode => 'history' ], qw(insert version close) ],
    history_time =>
      [ [ mode => 'history', cursor => 'm', on_delete => 'keep' ], qw(insert version keep) ],
);
my @NAMES = sort keys %JOBS;

sub pick { my (@choices) = @_; return $choices[ rand @choices ] }

# Changes the model's source, and returns the SQL that does the same.
sub change {
    my ($model) = @_;
    my $rows = $model->{source};
    my ( $id, $other ) = map { int rand 14 } 1 .. 2;
    my $m = $model->{clock} += pick( 0, 1 );
    my $value = pick( 'NULL', q{''}, q{'a'}, q{'A'}, q{'a '} );
    if ( !$rows->{$id} ) {
        $rows->{$id} = "$value,$m";
        return "INSERT INTO t (id, v, m) VALUES ($id, $value, $m);";
    }
    my $kind = rand;
    if ( $kind < 0.3 ) {
        delete $rows->{$id};
        return "DELETE FROM t WHERE id = $id;";
    }
    $other = $id if $kind < 0.8 || $rows->{$other};
    delete $rows->{$id};
    $rows->{$other} = "$value,$m";
    return "UPDATE t SET id = $other, v = $value, m = $m WHERE id = $id;";
}

# Applies a run to the model's target, and returns the counts that it should report.
sub expect_run {
    my ( $model, $name ) = @_;
    my ( undef, undef, $on_change, $on_gone ) = @{ $JOBS{$name} };
    my ( $source, $target ) =
      ( $model->{source}, $model->{targets}{$name} //= { live => {}, marked => {}, closed => 0 } );
    my ( $live, $inserted, $updated, $deleted ) = ( $target->{live}, 0, 0, 0 );
    for my $id ( grep { !$source->{$_} && $on_gone ne 'keep' } keys %{$live} ) {
        delete $live->{$id};
        $deleted++;
        $target->{marked}{$id} = 1 if $on_gone eq 'mark';
        $target->{closed}++ if $on_gone eq 'close';
    }
    for my $id ( keys %{$source} ) {
        if ( !$live->{$id} ) {
            delete $target->{marked}{$id} ? $updated++ : $inserted++;
        }
        elsif ( $on_change eq 'keep'
            || ( $live->{$id} eq $source->{$id} && $on_change ne 'reload' ) )
        {
            next;
        }
        elsif ( $on_change =~ /^re/x ) {
            $inserted++;
            $deleted++;
        }
        else {
            $updated++;
            $target->{closed}++ if $on_change eq 'version';
        }
        $live->{$id} = $source->{$id};
    }
    return "+$inserted ~$updated -$deleted";
}

sub expected_rows {
    my ( $model, $name ) = @_;
    my $target = $model->{targets}{$name};
    my $live = $target->{live};
    return
      sum0( $target->{closed}, map { scalar keys %{$_} } $live, $target->{marked} ) . q{:}
      . join q{;},
      map { "$_,$live->{$_}" } sort { $a <=> $b } keys %{$live};
}

sub rows_sql {
    my ($name) = @_;
    my $live =
        $name =~ /history/x ? 'totimestamp IS NULL'
      : $name =~ /mark/x ? '_sync_deleted_at IS NULL'
      : 'true';
    return
      qq{SELECT count(*) || ':' || coalesce(string_agg(concat_ws(',', id, quote_nullable(v), m), ';' ORDER BY id)
              FILTER (WHERE $live), '') FROM "$name";\n};
}

sub counts_sql {
    my ($name) = @_;
    return
      "SELECT format('+%s ~%s -%s', rows_inserted, rows_updated, rows_deleted) FROM sync_run('$name');\n";
}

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
    my $run = $rig->in_background( counts_sql($name) );
    $rig->await('SELECT count(*) = 1 FROM pg_locks WHERE NOT granted');
    $rig->source->sql( join "\n", map { change($model) } 1 .. 3 );
    $lock->('COMMIT');
    return ( $run->() . "\n" . $rig->sql( rows_sql($name) ), join "\n", @expected );
}

sub round_holds {
    my ( $rig, $model, $round ) = @_;
    $rig->source->sql( join "\n", 'SELECT 1;', map { change($model) } 1 .. rand 5 );
    my $adds_column = $round % 40 == 0 && ( $round < 400 || $round % 400 == 0 );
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

    # A wrapper takes its snapshot only when it reads.
    @outcome = commit_in_mid_run( $rig, $model )
      if $round % 5 == 3 && $rig->reader ne 'fdw' && $outcome[0] eq $outcome[1];
    @outcome = add_column( $rig, $model, $round ) if $adds_column && $outcome[0] eq $outcome[1];
    return 1 if $outcome[0] eq $outcome[1];
    diag("seed $SEED, round $round:\n$sql\ngot:\n$outcome[0]\nexpected:\n$outcome[1]");
    return 0;
}

each_reader(
    sub {
        my ($rig) = @_;
        srand $SEED;

        # Password hashing and TLS would take most of the time.
        my $uri = $rig->source->uri;
        $rig->source->sql(
            'DROP ROLE IF EXISTS trusted; CREATE ROLE trusted LOGIN IN ROLE pg_read_all_data')
          if !$rig->source->is_mysql;
        $uri =~ s/reader:secret/trusted/x;
        $rig->sql( source_sql( 'src', "$uri?sslmode=disable" ) );
        $rig->source->sql('CREATE TABLE t (id int PRIMARY KEY, v varchar(5), m int NOT NULL)');
        my $may_fail =
          q{SELECT 1 / (current_setting('test.fail', true) IS DISTINCT FROM 'on')::int};
        $rig->job(
            $_,
            source => 'src.t',
            target => qq{"$_"},
            after_sql => $may_fail,
            @{ $JOBS{$_}[0] }
        ) for @NAMES;
        my $model = { source => {}, clock => 1, steps => 0 };
        my ( $round, $holds ) = ( 0, 1 );
        $holds = round_holds( $rig, $model, ++$round ) while $holds && $model->{steps} < $STEPS;
        $rig->is( $holds, 1, "the model holds for $STEPS steps" );
        return if $rig->reader ne 'copy';
        cmp_ok(
            $rig->sql(q{SELECT count(*) FROM sync_runs WHERE strategy LIKE '%new transactions%'}),
            '>',
            $STEPS / 10,
            'with the shortcut in use'
        );
    }
);
done_testing();

# The Chinook sample database mirrors exactly, and serves instances.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils qw(slurp_file);
use Rig qw(each_reader);
use Test::More;

plan skip_all => 'TABLESYNC_SAMPLE_DATA is not set' if !$ENV{TABLESYNC_CHINOOK};

# The dumps make and enter a database of their own first.
sub load {
    my ($source) = @_;
    my $dump =
      slurp_file( "$ENV{TABLESYNC_CHINOOK}/Chinook_"
          . ( $source->is_mysql ? 'MySql' : 'PostgreSql' )
          . '.sql' );
    $dump =~ s/\A.*?^(?:\\c|USE)\s[^\n]*//msx;
    $dump =~ s{/[*].*?[*]/}{}gsx if $source->is_sqlserver;
    $source->sql( $source->is_sqlserver ? $dump =~ s/\bVARCHAR/NVARCHAR/grx : $dump );
    return;
}

sub is_mirrored {
    my ( $rig, $name ) = @_;
    my ( @ours, @theirs );

    my $as_unicode = $rig->source->is_sqlserver ? 'CAST(%s AS nvarchar(max))' : '%s';

    # MySQL's client would double it.
    my $backslash = $rig->source->is_mysql ? q{'\\\\'} : q{'\\'};
    for my $table ( split q{ }, $rig->rows( 'pg_tables WHERE schemaname = \'dw\'', 'tablename' ) ) {
        my $column = $rig->source->is_sqlserver
          ? q{CASE atttypid WHEN 'timestamp'::regtype THEN format('CONVERT(varchar(19), %I, 120)', attname) ELSE quote_ident(attname) END}
          : 'quote_ident(attname)';
        my ( $here, $there ) = split /[|]/x, $rig->sql(
            qq{SELECT string_agg(quote_ident(attname), ', '), string_agg($column, ', ') FROM pg_attribute WHERE attrelid = 'dw."$table"'::regclass AND attnum > 0}
        );
        push @ours, sort split /\n/x, $rig->sql( qq{SELECT replace(concat_ws('|', $here), '\\', '/') FROM dw."$table"} );
        push @theirs, sort split /\n/x, $rig->source->sql( sprintf qq{SELECT $as_unicode FROM "$table"}, "replace(concat_ws('|', $there), $backslash, '/')" );
    }
    return ok( @ours == 15_607 && "@ours" eq "@theirs", $rig->reader . ": $name" );
}

sub add_foreign_keys {
    my ($rig) = @_;
    my $keys = $rig->source->sql(
        $rig->source->is_sqlserver
        ? q{SELECT concat('ALTER TABLE ', OBJECT_NAME(parent_object_id), ' ADD FOREIGN KEY (', COL_NAME(parent_object_id, parent_column_id),
              ') REFERENCES ', OBJECT_NAME(referenced_object_id), ';') FROM sys.foreign_key_columns}
        : $rig->source->is_mysql
        ? q{SELECT concat('ALTER TABLE "', table_name, '" ADD FOREIGN KEY ("', column_name, '") REFERENCES "', referenced_table_name, '";')
            FROM information_schema.key_column_usage WHERE table_schema = database() AND referenced_table_name IS NOT NULL}
        : q{SELECT format('ALTER TABLE %s ADD %s;', conrelid::regclass, pg_get_constraintdef(oid)) FROM pg_constraint WHERE contype = 'f'}
    );
    $rig->sql( "SET search_path = dw; $keys TRUNCATE "
          . $rig->sql(q{SELECT string_agg(target, ', ') FROM sync_jobs}) );
    return $rig->is( $rig->sql(q{SELECT count(*) FROM pg_constraint WHERE contype = 'f'}),
        11, 'the targets have the foreign keys' );
}

sub one_customer {
    my ($rig) = @_;
    my ( $customer, $invoice, $line, $customer_id, $invoice_id ) =
      map { $rig->source->is_mysql ? q{"} . s/(?:^|_)(.)/\u$1/grx . q{"} : $_ }
      qw(customer invoice invoice_line customer_id invoice_id);
    my $of_customer = "$customer_id = {INSTANCE}";
    my $invoices = ( $rig->reader eq 'fdw' ? 'src.' : q{} ) . $invoice;
    my %filters = (
        $customer => $of_customer,
        $invoice => $of_customer,
        $line => "$invoice_id IN (SELECT $invoice_id FROM $invoices WHERE $of_customer)"
    );
    $rig->sql(qq{SELECT sync_create_group('one', root => 'one.$customer')});
    for my $table ( sort keys %filters ) {
        $rig->job(
            "one.$table",
            source => "src.$table",
            job_group => 'one',
            filter => $filters{$table} =~ tr/"/`/r
        );
    }
    $rig->is( $rig->rows( q{sync_get('one', 5)}, 'rows_inserted' ),
        '1 38 7', 'one customer comes with invoices and lines' );
    return;
}

sub in_snake_case {
    my ($rig) = @_;
    $rig->sql(
        q{SELECT sync_add_tables('src', 'snake', job_group => 'snake', naming => 'snake_case', indexes => 'all',}
          . q{ synced_at => '_synced_at', except_columns => 'email', new_tables => 'add')} );
    $rig->is(
        $rig->run('snake')
          . $rig->rows( 'snake.invoice_line', 'count(DISTINCT track_id), count(_synced_at)' ),
        '+15607 ~0 -01984|2240',
        'a warehouse in snake case takes one call'
    );
    $rig->is(
        $rig->rows(
            q{information_schema.columns WHERE table_schema = 'snake' AND (column_name = 'email' OR table_name || column_name ~ '[A-Z]')}
        ),
        q{},
        'with no capital letter and no private column'
    );
    $rig->is(
        $rig->rows( q{pg_indexes WHERE schemaname = 'snake' AND indexdef !~ 'UNIQUE'}, 'count(*)' ),
        11,
        'and with the indexes'
    );
    return;
}

each_reader(
    sub {
        my ($rig) = @_;
        load( $rig->source );
        $rig->sql(q{SELECT sync_add_tables('src', 'dw')});
        $rig->sql(q{SELECT sync_alter_job(job, transport => 'fdw') FROM sync_jobs})
          if $rig->reader eq 'fdw';
        $rig->is( $rig->run('src'), '+15607 ~0 -0', 'all rows arrive' );
        is_mirrored( $rig, 'every table equals its source' );
        $rig->is(
            $rig->run('src') . $rig->run( 'src', recheck => 'true' ),
            '+0 ~0 -0' x 2,
            'a second run writes nothing'
        );
        add_foreign_keys($rig);
        $rig->run('src');
        is_mirrored( $rig, 'also with foreign keys' );
        one_customer($rig);
        in_snake_case($rig);
    }
);
done_testing();

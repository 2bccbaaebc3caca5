AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: spotkeeper, a serverless manager of EC2 Spot capacity

Parameters:
  Name:
    Type: String
    Default: spotkeeper
    AllowedPattern: "[a-z][a-z0-9-]{2,23}"
    ConstraintDescription: 3 to 24 lower-case letters, digits and hyphens, starting with a letter
    Description: Names the functions, the table, the exports and the opt-in tag's value. Never change it.
  Architecture:
    Type: String
    Default: x86_64
    AllowedValues: [x86_64, arm64]
    Description: What the function binaries were built for.
  PassRoleArns:
    Type: CommaDelimitedList
    Default: ""
    Description: Roles that instances may be given, besides those under the IAM path /<Name>/.
  HostedZoneIds:
    Type: CommaDelimitedList
    Default: ""
    Description: Route 53 zones in which nodes may keep A and CNAME records.
  KmsKeyArns:
    Type: CommaDelimitedList
    Default: ""
    Description: Customer keys that volumes may be encrypted with.
  DefaultKmsKeyArns:
    Type: CommaDelimitedList
    Default: ""
    Description: The account's default key for EBS, and its earlier ones, if they are customer keys. `spotkeeper deploy` fills this in.
  SubnetIds:
    Type: CommaDelimitedList
    Default: ""
    Description: Only for private Kubernetes endpoints. Subnets that reach both the cluster and the AWS APIs.
  SecurityGroupIds:
    Type: CommaDelimitedList
    Default: ""
    Description: The functions' security groups in those subnets.
  LogRetentionDays:
    Type: Number
    Default: 30
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1827, 3653]
  Monitoring:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Adds a dashboard and its metrics, which CloudWatch bills for. The alarms are always there.
  AlarmEmail:
    Type: String
    Default: ""
    AllowedPattern: '([^@\s,;<>]+@[^@\s,;<>]+)?'
    ConstraintDescription: one email address, or nothing
    Description: An address to subscribe to the alarms. SNS mails it a link to confirm.
  AlarmTopicArn:
    Type: String
    Default: ""
    Description: An SNS topic for the alarms to notify, besides the stack's own.
  ExistingTable:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Use the table that an earlier install of this Name left behind.

Conditions:
  HasPassRoles: !Not [!Equals [!Join ["", !Ref PassRoleArns], ""]]
  HasHostedZones: !Not [!Equals [!Join ["", !Ref HostedZoneIds], ""]]
  HasListedKmsKeys: !Not [!Equals [!Join ["", !Ref KmsKeyArns], ""]]
  HasDefaultKmsKeys: !Not [!Equals [!Join ["", !Ref DefaultKmsKeyArns], ""]]
  HasKmsKeys: !Or [!Condition HasListedKmsKeys, !Condition HasDefaultKmsKeys]
  HasAlarmEmail: !Not [!Equals [!Ref AlarmEmail, ""]]
  HasAlarmTopic: !Not [!Equals [!Ref AlarmTopicArn, ""]]
  InVpc: !Not [!Equals [!Join ["", !Ref SubnetIds], ""]]
  Monitored: !Equals [!Ref Monitoring, "true"]
  CreatesTable: !Equals [!Ref ExistingTable, "false"]

Globals:
  Function:
    Runtime: provided.al2023
    Handler: bootstrap
    Architectures: [!Ref Architecture]
    MemorySize: 256
    # A step's lease must outlast this. See LEASE in shared/core/src/record/work.rs.
    Timeout: 30
    Environment:
      Variables:
        SPOTKEEPER_NAME: !Ref Name
        SPOTKEEPER_TABLE: !Ref Name
        SPOTKEEPER_STATE_MACHINE: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${Name}-reconcile
        SPOTKEEPER_METRICS: !Ref Monitoring
        # What RequestRole grants, so that admission can refuse any other role or key.
        SPOTKEEPER_ROLES: !Sub
          - arn:${AWS::Partition}:iam::${AWS::AccountId}:role/${Name}/*,${Listed}
          - Listed: !Join [",", !Ref PassRoleArns]
        SPOTKEEPER_KEYS: !Join [",", [!Join [",", !Ref KmsKeyArns], !Join [",", !Ref DefaultKmsKeyArns]]]

Resources:
  Table:
    Type: AWS::DynamoDB::Table
    Condition: CreatesTable
    # Not even a rollback can delete it, so it is made once the functions are known to start.
    DependsOn:
      - ProviderStartCheck
      - EventsStartCheck
      - ConsoleStartCheck
      - DashboardStartCheck
      - PollStartCheck
      - RequestStartCheck
      - UpdateStartCheck
      - TeardownStartCheck
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      TableName: !Ref Name
      DeletionProtectionEnabled: true
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
        - {AttributeName: shelf, AttributeType: S}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}
      GlobalSecondaryIndexes:
        - IndexName: summaries
          KeySchema:
            - {AttributeName: shelf, KeyType: HASH}
            - {AttributeName: pk, KeyType: RANGE}
          Projection: {ProjectionType: INCLUDE, NonKeyAttributes: [summary]}
      TimeToLiveSpecification: {AttributeName: expires, Enabled: true}
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}

  FailureQueue:
    Type: AWS::SQS::Queue
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      QueueName: !Sub ${Name}-failures
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true

  Reconcile:
    Type: AWS::Serverless::StateMachine
    Properties:
      Name: !Sub ${Name}-reconcile
      Type: STANDARD
      DefinitionUri: reconcile.asl.json
      DefinitionSubstitutions:
        PollFunction: !GetAtt PollFunction.Arn
        RequestFunction: !GetAtt RequestFunction.Arn
        UpdateFunction: !GetAtt UpdateFunction.Arn
        TeardownFunction: !GetAtt TeardownFunction.Arn
      Role: !GetAtt ReconcileRole.Arn

  ReconcileRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: states.amazonaws.com}
            Action: sts:AssumeRole
            Condition: {StringEquals: {"aws:SourceAccount": !Ref "AWS::AccountId"}}
      Policies:
        - PolicyName: steps
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: lambda:InvokeFunction
                Resource:
                  - !GetAtt PollFunction.Arn
                  - !GetAtt RequestFunction.Arn
                  - !GetAtt UpdateFunction.Arn
                  - !GetAtt TeardownFunction.Arn

  ProviderFunction:
    Type: AWS::Serverless::Function
    DependsOn: ProviderLogs
    Properties:
      FunctionName: !Sub ${Name}-provider
      Description: "Answers CloudFormation: validates, records and wakes."
      CodeUri: functions/provider/
      Role: !GetAtt ProviderRole.Arn

  ProviderRetries:
    Type: AWS::Lambda::EventInvokeConfig
    Properties:
      FunctionName: !Ref ProviderFunction
      Qualifier: $LATEST
      MaximumEventAgeInSeconds: 3600
      MaximumRetryAttempts: 0
      DestinationConfig:
        OnFailure: {Destination: !GetAtt RetryQueue.Arn}

  # Lambda's own retries end after three minutes, and a stack waits for an hour.
  RetryQueue:
    Type: AWS::SQS::Queue
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      QueueName: !Sub ${Name}-retries
      SqsManagedSseEnabled: true
      # See NEXT_ATTEMPT_WITHIN in shared/core/src/control/cloudformation.rs.
      VisibilityTimeout: 35
      RedrivePolicy: {deadLetterTargetArn: !GetAtt FailureQueue.Arn, maxReceiveCount: 105}

  RetriesToProvider:
    Type: AWS::Lambda::EventSourceMapping
    Properties:
      FunctionName: !Ref ProviderFunction
      EventSourceArn: !GetAtt RetryQueue.Arn
      BatchSize: 1
      # The requests of a large stack take turns at CloudFormation's rate limit.
      ScalingConfig: {MaximumConcurrency: 2}

  ProviderLogs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      LogGroupName: !Sub /aws/lambda/${Name}-provider
      RetentionInDays: !Ref LogRetentionDays

  ProviderRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}
      Policies:
        - PolicyName: provider
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: Logs
                Effect: Allow
                Action:
                  - logs:CreateLogStream
                  - logs:PutLogEvents
                Resource: !GetAtt ProviderLogs.Arn
              - Sid: Table
                Effect: Allow
                Action:
                  - dynamodb:GetItem
                  - dynamodb:PutItem
                  - dynamodb:Query
                Resource:
                  - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Name}
                  - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Name}/index/summaries
              - Sid: Wake
                Effect: Allow
                Action: states:StartExecution
                Resource: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${Name}-reconcile
              - Sid: RetryQueue
                Effect: Allow
                Action:
                  - sqs:DeleteMessage
                  - sqs:GetQueueAttributes
                  - sqs:ReceiveMessage
                  - sqs:SendMessage
                Resource: !GetAtt RetryQueue.Arn
              - Sid: AskStacks
                Effect: Allow
                Action:
                  - cloudformation:DescribeStackEvents
                  - cloudformation:DescribeStackResource
                  - cloudformation:DescribeStacks
                Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/*
              # A Delete that the table knows nothing of succeeds only if EC2 has nothing left of it.
              - Sid: Look
                Effect: Allow
                Action:
                  - ec2:DescribeImages
                  - ec2:DescribeInstances
                  - ec2:DescribeLaunchTemplates
                  - ec2:DescribeNetworkInterfaces
                  - ec2:DescribeSnapshots
                  - ec2:DescribeSpotInstanceRequests
                  - ec2:DescribeVolumes
                Resource: "*"
              - Sid: Publish
                Effect: Allow
                Action: events:PutEvents
                Resource: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:event-bus/default
                Condition:
                  ForAllValues:StringEquals: {"events:source": spotkeeper}

  EventsFunction:
    Type: AWS::Serverless::Function
    DependsOn: EventsLogs
    Properties:
      FunctionName: !Sub ${Name}-events
      Description: "Turns EventBridge events and the one-minute sweep into wake-ups."
      CodeUri: functions/events/
      Role: !GetAtt EventsRole.Arn
      Timeout: 55
      Events:
        Interruption:
          Type: EventBridgeRule
          Properties:
            Pattern:
              source: [aws.ec2]
              detail-type: [EC2 Spot Instance Interruption Warning]
        Rebalance:
          Type: EventBridgeRule
          Properties:
            Pattern:
              source: [aws.ec2]
              detail-type: [EC2 Instance Rebalance Recommendation]
        InstanceState:
          Type: EventBridgeRule
          Properties:
            Pattern:
              source: [aws.ec2]
              detail-type: [EC2 Instance State-change Notification]
              detail: {state: [running, stopped, shutting-down, terminated]}
        Fulfillment:
          Type: EventBridgeRule
          Properties:
            Pattern:
              source: [aws.ec2]
              detail-type: [EC2 Spot Instance Request Fulfillment]
        Snapshot:
          Type: EventBridgeRule
          Properties:
            Pattern:
              source: [aws.ec2]
              detail-type: [EBS Snapshot Notification, EBS Multi-Volume Snapshots Completion Status]
              detail: {event: [createSnapshot, createSnapshots]}
        Health:
          Type: EventBridgeRule
          Properties:
            Pattern:
              source: [aws.health]
              detail-type: [AWS Health Event]
              detail: {service: [EC2], eventTypeCategory: [scheduledChange]}
        EndedExecution:
          Type: EventBridgeRule
          Properties:
            Pattern:
              source: [aws.states]
              detail-type: [Step Functions Execution Status Change]
              detail:
                status: [FAILED, TIMED_OUT, ABORTED]
                stateMachineArn: [!Ref Reconcile]
        Sweep:
          Type: Schedule
          Properties:
            Schedule: rate(1 minute)

  EventsRetries:
    Type: AWS::Lambda::EventInvokeConfig
    Properties:
      FunctionName: !Ref EventsFunction
      Qualifier: $LATEST
      # The most that Lambda allows. EC2 sends a rebalance recommendation only once.
      MaximumEventAgeInSeconds: 21600
      MaximumRetryAttempts: 2
      DestinationConfig:
        OnFailure: {Destination: !GetAtt FailureQueue.Arn}

  EventsLogs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      LogGroupName: !Sub /aws/lambda/${Name}-events
      RetentionInDays: !Ref LogRetentionDays

  EventsRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}
      Policies:
        - PolicyName: events
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: Logs
                Effect: Allow
                Action:
                  - logs:CreateLogStream
                  - logs:PutLogEvents
                Resource: !GetAtt EventsLogs.Arn
              - Sid: Table
                Effect: Allow
                Action:
                  - dynamodb:GetItem
                  - dynamodb:PutItem
                  - dynamodb:Query
                Resource:
                  - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Name}
                  - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Name}/index/summaries
              - Sid: Wake
                Effect: Allow
                Action: states:StartExecution
                Resource: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${Name}-reconcile
              - Sid: AskForLooks
                Effect: Allow
                Action: lambda:InvokeFunction
                Resource: !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${Name}-poll
              - Sid: FailureQueue
                Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt FailureQueue.Arn
              - Sid: Publish
                Effect: Allow
                Action: events:PutEvents
                Resource: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:event-bus/default
                Condition:
                  ForAllValues:StringEquals: {"events:source": spotkeeper}
              - Sid: AskStacks
                Effect: Allow
                Action:
                  - cloudformation:DescribeStackEvents
                  - cloudformation:DescribeStacks
                Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/*
              - Sid: Look
                Effect: Allow
                Action:
                  - ec2:DescribeClassicLinkInstances
                  - ec2:DescribeInstanceStatus
                  - ec2:DescribeInstances
                  - ec2:DescribeSpotInstanceRequests
                  - ec2:DescribeVolumes
                  - elasticloadbalancing:DescribeInstanceHealth
                  - elasticloadbalancing:DescribeTargetHealth
                Resource: "*"

  ConsoleFunction:
    Type: AWS::Serverless::Function
    DependsOn: ConsoleLogs
    Properties:
      FunctionName: !Sub ${Name}-console
      Description: "Takes operators' actions. Send it {} for help."
      CodeUri: functions/console/
      Role: !GetAtt ConsoleRole.Arn

  ConsoleLogs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      LogGroupName: !Sub /aws/lambda/${Name}-console
      RetentionInDays: !Ref LogRetentionDays

  ConsoleRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}
      Policies:
        - PolicyName: console
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: Logs
                Effect: Allow
                Action:
                  - logs:CreateLogStream
                  - logs:PutLogEvents
                Resource: !GetAtt ConsoleLogs.Arn
              - Sid: Table
                Effect: Allow
                Action:
                  - dynamodb:GetItem
                  - dynamodb:PutItem
                  - dynamodb:Query
                Resource:
                  - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Name}
                  - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Name}/index/summaries
              - Sid: Wake
                Effect: Allow
                Action: states:StartExecution
                Resource: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${Name}-reconcile
              - Sid: AskStacks
                Effect: Allow
                Action:
                  - cloudformation:DescribeStackResource
                  - cloudformation:DescribeStacks
                Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/*
              - Sid: Look
                Effect: Allow
                Action:
                  - ec2:DescribeImages
                  - ec2:DescribeInstanceTypes
                  - ec2:DescribeInstances
                  - ec2:DescribeNetworkInterfaces
                  - ec2:DescribeSnapshots
                  - ec2:DescribeSpotInstanceRequests
                  - ec2:DescribeSpotPriceHistory
                  - ec2:DescribeVolumes
                  - ec2:GetInstanceTypesFromInstanceRequirements
                  - pricing:GetProducts
                Resource: "*"

  DashboardFunction:
    Type: AWS::Serverless::Function
    DependsOn: DashboardLogs
    Properties:
      FunctionName: !Sub ${Name}-dashboard
      Description: "Renders the dashboard's widgets. Can only read."
      CodeUri: functions/dashboard/
      Role: !GetAtt DashboardRole.Arn
      MemorySize: 512

  DashboardLogs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      LogGroupName: !Sub /aws/lambda/${Name}-dashboard
      RetentionInDays: !Ref LogRetentionDays

  DashboardRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}
      Policies:
        - PolicyName: dashboard
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: Logs
                Effect: Allow
                Action:
                  - logs:CreateLogStream
                  - logs:PutLogEvents
                Resource: !GetAtt DashboardLogs.Arn
              - Sid: Table
                Effect: Allow
                Action:
                  - dynamodb:GetItem
                  - dynamodb:Query
                Resource:
                  - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Name}
                  - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Name}/index/summaries
              - Sid: Look
                Effect: Allow
                Action:
                  - ec2:DescribeInstances
                  - ec2:DescribeSpotInstanceRequests
                Resource: "*"

  PollFunction:
    Type: AWS::Serverless::Function
    DependsOn: PollLogs
    Properties:
      FunctionName: !Sub ${Name}-poll
      Description: "Observes and plans. Cannot change EC2."
      CodeUri: functions/poll/
      Role: !GetAtt PollRole.Arn
      MemorySize: 512
      Timeout: 90
      VpcConfig: !If
        - InVpc
        - {SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds}
        - !Ref AWS::NoValue

  PollLogs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      LogGroupName: !Sub /aws/lambda/${Name}-poll
      RetentionInDays: !Ref LogRetentionDays

  PollRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}
      ManagedPolicyArns: !If
        - InVpc
        - - !Sub arn:${AWS::Partition}:iam::aws:policy/service-role/AWSLambdaVPCAccessExecutionRole
        - !Ref AWS::NoValue
      Policies:
        - PolicyName: poll
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: Logs
                Effect: Allow
                Action:
                  - logs:CreateLogStream
                  - logs:PutLogEvents
                Resource: !GetAtt PollLogs.Arn
              # Lambda needs these for the VPC. The function's own code must not have them.
              - !If
                - InVpc
                - Sid: InterfacesAreLambdas
                  Effect: Deny
                  Action:
                    - ec2:AssignPrivateIpAddresses
                    - ec2:CreateNetworkInterface
                    - ec2:DeleteNetworkInterface
                    - ec2:UnassignPrivateIpAddresses
                  Resource: "*"
                  Condition:
                    "Null": {"lambda:SourceFunctionArn": "false"}
                - !Ref AWS::NoValue
              - Sid: Table
                Effect: Allow
                Action:
                  - dynamodb:BatchGetItem
                  - dynamodb:BatchWriteItem
                  - dynamodb:GetItem
                  - dynamodb:PutItem
                  - dynamodb:Query
                Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Name}
              - Sid: Wake
                Effect: Allow
                Action: states:StartExecution
                Resource: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${Name}-reconcile
              - Sid: Publish
                Effect: Allow
                Action: events:PutEvents
                Resource: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:event-bus/default
                Condition:
                  ForAllValues:StringEquals: {"events:source": spotkeeper}
              - Sid: Look
                Effect: Allow
                Action:
                  - ec2:DescribeAddresses
                  - ec2:DescribeClassicLinkInstances
                  - ec2:DescribeImages
                  - ec2:DescribeInstanceAttribute
                  - ec2:DescribeInstanceCreditSpecifications
                  - ec2:DescribeInstanceStatus
                  - ec2:DescribeInstanceTypeOfferings
                  - ec2:DescribeInstanceTypes
                  - ec2:DescribeInstances
                  - ec2:DescribeLaunchTemplateVersions
                  - ec2:DescribeLaunchTemplates
                  - ec2:DescribeNetworkInterfaces
                  - ec2:DescribeReplaceRootVolumeTasks
                  - ec2:DescribeReservedInstances
                  - ec2:DescribeSecurityGroups
                  - ec2:DescribeSnapshotAttribute
                  - ec2:DescribeSnapshots
                  - ec2:DescribeSpotInstanceRequests
                  - ec2:DescribeSpotPriceHistory
                  - ec2:DescribeSubnets
                  - ec2:DescribeVolumeAttribute
                  - ec2:DescribeVolumes
                  - ec2:GetEbsDefaultKmsKeyId
                  - ec2:GetInstanceTypesFromInstanceRequirements
                  - elasticloadbalancing:DescribeInstanceHealth
                  - elasticloadbalancing:DescribeLoadBalancers
                  - elasticloadbalancing:DescribeTags
                  - elasticloadbalancing:DescribeTargetHealth
                  - ce:GetSavingsPlansUtilizationDetails
                  - cloudwatch:GetMetricStatistics
                  - pricing:GetProducts
                  - ssm:GetCommandInvocation
                Resource: "*"
              - Sid: RolesOfProfiles
                Effect: Allow
                Action: iam:GetInstanceProfile
                Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:instance-profile/*
              - Sid: OwnersOfKeys
                Effect: Allow
                Action: kms:DescribeKey
                Resource: !Sub arn:${AWS::Partition}:kms:${AWS::Region}:*:key/*
              - Sid: QueueLengths
                Effect: Allow
                Action:
                  - sqs:GetQueueAttributes
                  - sqs:GetQueueUrl
                Resource: !Sub arn:${AWS::Partition}:sqs:${AWS::Region}:${AWS::AccountId}:*
              - Sid: MountReports
                Effect: Allow
                Action: ec2:GetConsoleOutput
                Resource: !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*
                Condition:
                  StringLike: {"aws:ResourceTag/spotkeeper:install": !Sub "${Name}/*"}
              - Sid: ImagesAndClusterToken
                Effect: Allow
                Action: ssm:GetParameter
                Resource:
                  - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}::parameter/aws/service/*
                  - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/${Name}/*
              - Sid: NoDrainToken
                Effect: Deny
                Action: ssm:GetParameter
                Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/${Name}/*/drain
              - Sid: FindCluster
                Effect: Allow
                Action: eks:DescribeCluster
                Resource: !Sub arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:cluster/*
              - !If
                - HasHostedZones
                - Sid: ReadRecords
                  Effect: Allow
                  Action: route53:ListResourceRecordSets
                  Resource: !Split
                    - ","
                    - !Sub
                      - arn:${AWS::Partition}:route53:::hostedzone/${Zones}
                      - Zones: !Join [",arn:*:route53:::hostedzone/", !Ref HostedZoneIds]
                - !Ref AWS::NoValue

  RequestFunction:
    Type: AWS::Serverless::Function
    DependsOn: RequestLogs
    Properties:
      FunctionName: !Sub ${Name}-request
      Description: "Creates instances, volumes, snapshots, images and launch templates."
      CodeUri: functions/request/
      Role: !GetAtt RequestRole.Arn

  RequestLogs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      LogGroupName: !Sub /aws/lambda/${Name}-request
      RetentionInDays: !Ref LogRetentionDays

  RequestRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}
      Policies:
        - PolicyName: request
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: Logs
                Effect: Allow
                Action:
                  - logs:CreateLogStream
                  - logs:PutLogEvents
                Resource: !GetAtt RequestLogs.Arn
              - Sid: Table
                Effect: Allow
                Action:
                  - dynamodb:GetItem
                  - dynamodb:PutItem
                Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Name}
              # EC2 supplies RequestTag only for what a call creates, and ResourceTag only for what it uses.
              - Sid: LaunchTagged
                Effect: Allow
                Action:
                  - ec2:CreateFleet
                  - ec2:CreateVolume
                  - ec2:RunInstances
                Resource:
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:fleet/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:volume/*
                Condition:
                  StringLike: {"aws:RequestTag/spotkeeper:install": !Sub "${Name}/*"}
              - Sid: CreateTagged
                Effect: Allow
                Action:
                  - ec2:CreateLaunchTemplate
                  - ec2:CreateSnapshot
                  - ec2:CreateSnapshots
                Resource:
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:launch-template/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}::snapshot/*
                Condition:
                  StringLike: {"aws:RequestTag/spotkeeper:install": !Sub "${Name}/*"}
              - Sid: RegisterTagged
                Effect: Allow
                Action: ec2:RegisterImage
                Resource: !Sub arn:${AWS::Partition}:ec2:${AWS::Region}::image/*
                Condition:
                  StringLike: {"aws:RequestTag/spotkeeper:install": !Sub "${Name}/*"}
              - Sid: TagAtCreation
                Effect: Allow
                Action: ec2:CreateTags
                Resource:
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:fleet/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}::image/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:launch-template/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:network-interface/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}::snapshot/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:spot-instances-request/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:volume/*
                Condition:
                  StringEquals:
                    "ec2:CreateAction":
                      - CreateFleet
                      - CreateLaunchTemplate
                      - CreateSnapshot
                      - CreateSnapshots
                      - CreateVolume
                      - RegisterImage
                      - RunInstances
              - Sid: SnapshotOwned
                Effect: Allow
                Action:
                  - ec2:CreateSnapshot
                  - ec2:CreateSnapshots
                Resource:
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:volume/*
                Condition:
                  StringLike: {"aws:ResourceTag/spotkeeper:install": !Sub "${Name}/*"}
              - Sid: RestoreOwned
                Effect: Allow
                Action:
                  - ec2:CreateFleet
                  - ec2:CreateVolume
                  - ec2:RegisterImage
                  - ec2:RunInstances
                Resource: !Sub arn:${AWS::Partition}:ec2:${AWS::Region}::snapshot/*
                Condition:
                  StringLike: {"aws:ResourceTag/spotkeeper:install": !Sub "${Name}/*"}
              - Sid: RestoreOptedIn
                Effect: Allow
                Action:
                  - ec2:CreateFleet
                  - ec2:CreateVolume
                  - ec2:RunInstances
                Resource: !Sub arn:${AWS::Partition}:ec2:${AWS::Region}::snapshot/*
                Condition:
                  StringEquals: {"aws:ResourceTag/spotkeeper:allow": !Ref Name}
              # IAM cannot tell a public snapshot from a shared one. Admission does.
              - Sid: RestoreFromElsewhere
                Effect: Allow
                Action:
                  - ec2:CreateFleet
                  - ec2:CreateVolume
                  - ec2:RunInstances
                Resource: !Sub arn:${AWS::Partition}:ec2:${AWS::Region}::snapshot/*
                Condition:
                  StringNotEquals: {"ec2:Owner": !Ref "AWS::AccountId"}
              # What a launch only refers to carries no tag of ours. Nor can a fleet tag its Spot requests, and EC2
              # shows IAM no tags of an existing interface.
              - Sid: LaunchFrom
                Effect: Allow
                Action:
                  - ec2:CreateFleet
                  - ec2:RunInstances
                Resource:
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:*:capacity-reservation/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}::image/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:key-pair/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:launch-template/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:network-interface/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:*:placement-group/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:secondary-interface/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:*:secondary-subnet/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:*:security-group/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:spot-instances-request/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:*:subnet/*
                  - !Sub arn:${AWS::Partition}:license-manager:${AWS::Region}:*:license-configuration:*
                  - !Sub arn:${AWS::Partition}:resource-groups:${AWS::Region}:*:group/*
              # Here, because only this role may pass one.
              - Sid: ProfilesOfOwned
                Effect: Allow
                Action:
                  - ec2:AssociateIamInstanceProfile
                  - ec2:DisassociateIamInstanceProfile
                  - ec2:ReplaceIamInstanceProfileAssociation
                Resource: !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*
                Condition:
                  StringLike: {"aws:ResourceTag/spotkeeper:install": !Sub "${Name}/*"}
              - Sid: FindProfile
                Effect: Allow
                Action: ec2:DescribeIamInstanceProfileAssociations
                Resource: "*"
              - Sid: PassOwnRoles
                Effect: Allow
                Action: iam:PassRole
                Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/${Name}/*
                Condition:
                  StringEquals: {"iam:PassedToService": ec2.amazonaws.com}
              - !If
                - HasPassRoles
                - Sid: PassListedRoles
                  Effect: Allow
                  Action: iam:PassRole
                  Resource: !Ref PassRoleArns
                  Condition:
                    StringEquals: {"iam:PassedToService": ec2.amazonaws.com}
                - !Ref AWS::NoValue
              - !If
                - HasKmsKeys
                - Sid: CustomerKeys
                  Effect: Allow
                  Action:
                    - kms:CreateGrant
                    - kms:Decrypt
                    - kms:DescribeKey
                    - kms:GenerateDataKeyWithoutPlaintext
                    - kms:ReEncryptFrom
                    - kms:ReEncryptTo
                  Resource: !If
                    - HasListedKmsKeys
                    - !If
                      - HasDefaultKmsKeys
                      - !Split [",", !Join [",", [!Join [",", !Ref KmsKeyArns], !Join [",", !Ref DefaultKmsKeyArns]]]]
                      - !Ref KmsKeyArns
                    - !Ref DefaultKmsKeyArns
                  Condition:
                    StringEquals: {"kms:ViaService": !Sub "ec2.${AWS::Region}.amazonaws.com"}
                - !Ref AWS::NoValue

  UpdateFunction:
    Type: AWS::Serverless::Function
    DependsOn: UpdateLogs
    Properties:
      FunctionName: !Sub ${Name}-update
      Description: "Changes tags, attachments, registrations and DNS in place."
      CodeUri: functions/update/
      Role: !GetAtt UpdateRole.Arn

  UpdateLogs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      LogGroupName: !Sub /aws/lambda/${Name}-update
      RetentionInDays: !Ref LogRetentionDays

  UpdateRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}
      Policies:
        - PolicyName: update
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: Logs
                Effect: Allow
                Action:
                  - logs:CreateLogStream
                  - logs:PutLogEvents
                Resource: !GetAtt UpdateLogs.Arn
              - Sid: Table
                Effect: Allow
                Action:
                  - dynamodb:GetItem
                  - dynamodb:PutItem
                Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Name}
              - Sid: ChangeOwned
                Effect: Allow
                Action:
                  - ec2:AssociateAddress
                  - ec2:AttachVolume
                  - ec2:CreateTags
                  - ec2:DeleteTags
                  - ec2:DetachVolume
                  - ec2:DisassociateAddress
                  - ec2:ModifyInstanceAttribute
                  - ec2:ModifyInstanceCreditSpecification
                  - ec2:ModifyInstanceMetadataOptions
                  - ec2:ModifyNetworkInterfaceAttribute
                  - ec2:ModifyVolume
                  - ec2:MonitorInstances
                  - ec2:UnmonitorInstances
                Resource:
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}::image/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:launch-template/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:network-interface/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}::snapshot/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:spot-instances-request/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:volume/*
                Condition:
                  StringLike: {"aws:ResourceTag/spotkeeper:install": !Sub "${Name}/*"}
              - Sid: UseOptedIn
                Effect: Allow
                Action:
                  - ec2:AssociateAddress
                  - ec2:AttachVolume
                  - ec2:CreateTags
                  - ec2:DetachVolume
                  - ec2:DisassociateAddress
                Resource:
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:elastic-ip/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:network-interface/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:spot-instances-request/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:volume/*
                Condition:
                  StringEquals: {"aws:ResourceTag/spotkeeper:allow": !Ref Name}
              - Sid: SwapRootOfOwned
                Effect: Allow
                Action: ec2:CreateReplaceRootVolumeTask
                Resource: !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*
                Condition:
                  StringLike: {"aws:ResourceTag/spotkeeper:install": !Sub "${Name}/*"}
              # EC2 shows IAM no tags of the volume.
              - Sid: RootTask
                Effect: Allow
                Action: ec2:CreateReplaceRootVolumeTask
                Resource:
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:replace-root-volume-task/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:volume/*
              # What a change to an owned instance or interface refers to.
              - Sid: ReferTo
                Effect: Allow
                Action:
                  - ec2:ModifyInstanceAttribute
                  - ec2:ModifyNetworkInterfaceAttribute
                Resource:
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:*:security-group/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:*:subnet/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:volume/*
              - Sid: LookupsByBalancers
                Effect: Allow
                Action:
                  - ec2:DescribeAccountAttributes
                  - ec2:DescribeClassicLinkInstances
                  - ec2:DescribeInstances
                  - ec2:DescribeInternetGateways
                  - ec2:DescribeSubnets
                  - ec2:DescribeVpcClassicLink
                  - ec2:DescribeVpcs
                Resource: "*"
              - Sid: Attributes
                Effect: Allow
                Action:
                  - ssm:DeleteParameters
                  - ssm:PutParameter
                Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/${Name}/attributes/*
              - Sid: Register
                Effect: Allow
                Action:
                  - elasticloadbalancing:RegisterInstancesWithLoadBalancer
                  - elasticloadbalancing:RegisterTargets
                Resource:
                  - !Sub arn:${AWS::Partition}:elasticloadbalancing:${AWS::Region}:${AWS::AccountId}:loadbalancer/*
                  - !Sub arn:${AWS::Partition}:elasticloadbalancing:${AWS::Region}:${AWS::AccountId}:targetgroup/*
                Condition:
                  StringEquals: {"aws:ResourceTag/spotkeeper:allow": !Ref Name}
              - !If
                - HasHostedZones
                - Sid: WriteRecords
                  Effect: Allow
                  Action: route53:ChangeResourceRecordSets
                  Resource: !Split
                    - ","
                    - !Sub
                      - arn:${AWS::Partition}:route53:::hostedzone/${Zones}
                      - Zones: !Join [",arn:*:route53:::hostedzone/", !Ref HostedZoneIds]
                  Condition:
                    ForAllValues:StringEquals: {"route53:ChangeResourceRecordSetsRecordTypes": [A, CNAME]}
                - !Ref AWS::NoValue
              - !If
                - HasKmsKeys
                - Sid: CustomerKeys
                  Effect: Allow
                  Action:
                    - kms:CreateGrant
                    - kms:Decrypt
                    - kms:DescribeKey
                    - kms:GenerateDataKeyWithoutPlaintext
                    - kms:ReEncryptFrom
                    - kms:ReEncryptTo
                  Resource: !If
                    - HasListedKmsKeys
                    - !If
                      - HasDefaultKmsKeys
                      - !Split [",", !Join [",", [!Join [",", !Ref KmsKeyArns], !Join [",", !Ref DefaultKmsKeyArns]]]]
                      - !Ref KmsKeyArns
                    - !Ref DefaultKmsKeyArns
                  Condition:
                    StringEquals: {"kms:ViaService": !Sub "ec2.${AWS::Region}.amazonaws.com"}
                - !Ref AWS::NoValue

  TeardownFunction:
    Type: AWS::Serverless::Function
    DependsOn: TeardownLogs
    Properties:
      FunctionName: !Sub ${Name}-teardown
      Description: "Drains, cancels, terminates and deletes."
      CodeUri: functions/teardown/
      Role: !GetAtt TeardownRole.Arn
      VpcConfig: !If
        - InVpc
        - {SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds}
        - !Ref AWS::NoValue

  TeardownLogs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      LogGroupName: !Sub /aws/lambda/${Name}-teardown
      RetentionInDays: !Ref LogRetentionDays

  TeardownRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}
      ManagedPolicyArns: !If
        - InVpc
        - - !Sub arn:${AWS::Partition}:iam::aws:policy/service-role/AWSLambdaVPCAccessExecutionRole
        - !Ref AWS::NoValue
      Policies:
        - PolicyName: teardown
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: Logs
                Effect: Allow
                Action:
                  - logs:CreateLogStream
                  - logs:PutLogEvents
                Resource: !GetAtt TeardownLogs.Arn
              # Lambda needs these for the VPC. The function's own code must not have them.
              - !If
                - InVpc
                - Sid: InterfacesAreLambdas
                  Effect: Deny
                  Action:
                    - ec2:AssignPrivateIpAddresses
                    - ec2:CreateNetworkInterface
                    - ec2:DeleteNetworkInterface
                    - ec2:UnassignPrivateIpAddresses
                  Resource: "*"
                  Condition:
                    "Null": {"lambda:SourceFunctionArn": "false"}
                    StringNotLike: {"aws:ResourceTag/spotkeeper:install": !Sub "${Name}/*"}
                - !Ref AWS::NoValue
              - Sid: Table
                Effect: Allow
                Action:
                  - dynamodb:GetItem
                  - dynamodb:PutItem
                Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Name}
              - Sid: DestroyOwned
                Effect: Allow
                Action:
                  - ec2:CancelSpotInstanceRequests
                  - ec2:DeleteLaunchTemplate
                  - ec2:DeleteNetworkInterface
                  - ec2:DeleteSnapshot
                  - ec2:DeleteVolume
                  - ec2:DeregisterImage
                  - ec2:TerminateInstances
                Resource:
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}::image/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:launch-template/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:network-interface/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}::snapshot/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:spot-instances-request/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:volume/*
                Condition:
                  StringLike: {"aws:ResourceTag/spotkeeper:install": !Sub "${Name}/*"}
              - Sid: Deregister
                Effect: Allow
                Action:
                  - elasticloadbalancing:DeregisterInstancesFromLoadBalancer
                  - elasticloadbalancing:DeregisterTargets
                Resource:
                  - !Sub arn:${AWS::Partition}:elasticloadbalancing:${AWS::Region}:${AWS::AccountId}:loadbalancer/*
                  - !Sub arn:${AWS::Partition}:elasticloadbalancing:${AWS::Region}:${AWS::AccountId}:targetgroup/*
                Condition:
                  StringEquals: {"aws:ResourceTag/spotkeeper:allow": !Ref Name}
              - Sid: LookupsByBalancers
                Effect: Allow
                Action:
                  - ec2:DescribeClassicLinkInstances
                  - ec2:DescribeInstances
                Resource: "*"
              - Sid: ScriptOnOwned
                Effect: Allow
                Action: ssm:SendCommand
                Resource: !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*
                Condition:
                  StringLike: {"ssm:resourceTag/spotkeeper:install": !Sub "${Name}/*"}
              - Sid: FindSentScript
                Effect: Allow
                Action: ssm:ListCommands
                Resource: "*"
              - Sid: ScriptDocuments
                Effect: Allow
                Action: ssm:SendCommand
                Resource:
                  - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}::document/AWS-RunPowerShellScript
                  - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}::document/AWS-RunShellScript
              - Sid: FindCluster
                Effect: Allow
                Action: eks:DescribeCluster
                Resource: !Sub arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:cluster/*
              - Sid: DrainToken
                Effect: Allow
                Action: ssm:GetParameter
                Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/${Name}/*/drain

  # Each function answers its own check, so one that cannot start rolls the stack back. A check runs again when
  # its properties change: `spotkeeper deploy` and `make dist` put the code's checksum into TriedUri. The checks are
  # retained so that a broken function, or an earlier release, is never asked to delete one.
  ProviderStartCheck:
    Type: Custom::StartCheck
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      ServiceToken: !GetAtt ProviderFunction.Arn
      ServiceTimeout: 90
      TriedUri: functions/provider/
      Architecture: !Ref Architecture

  EventsStartCheck:
    Type: Custom::StartCheck
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      ServiceToken: !GetAtt EventsFunction.Arn
      ServiceTimeout: 90
      TriedUri: functions/events/
      Architecture: !Ref Architecture

  ConsoleStartCheck:
    Type: Custom::StartCheck
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      ServiceToken: !GetAtt ConsoleFunction.Arn
      ServiceTimeout: 90
      TriedUri: functions/console/
      Architecture: !Ref Architecture

  DashboardStartCheck:
    Type: Custom::StartCheck
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      ServiceToken: !GetAtt DashboardFunction.Arn
      ServiceTimeout: 90
      TriedUri: functions/dashboard/
      Architecture: !Ref Architecture

  PollStartCheck:
    Type: Custom::StartCheck
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      ServiceToken: !GetAtt PollFunction.Arn
      ServiceTimeout: 90
      TriedUri: functions/poll/
      Architecture: !Ref Architecture
      SubnetIds: !Ref SubnetIds
      SecurityGroupIds: !Ref SecurityGroupIds

  RequestStartCheck:
    Type: Custom::StartCheck
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      ServiceToken: !GetAtt RequestFunction.Arn
      ServiceTimeout: 90
      TriedUri: functions/request/
      Architecture: !Ref Architecture

  UpdateStartCheck:
    Type: Custom::StartCheck
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      ServiceToken: !GetAtt UpdateFunction.Arn
      ServiceTimeout: 90
      TriedUri: functions/update/
      Architecture: !Ref Architecture

  TeardownStartCheck:
    Type: Custom::StartCheck
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      ServiceToken: !GetAtt TeardownFunction.Arn
      ServiceTimeout: 90
      TriedUri: functions/teardown/
      Architecture: !Ref Architecture
      SubnetIds: !Ref SubnetIds
      SecurityGroupIds: !Ref SecurityGroupIds

  AlarmTopic:
    Type: AWS::SNS::Topic
    Properties:
      TopicName: !Sub ${Name}-alarms

  AlarmSubscription:
    Type: AWS::SNS::Subscription
    Condition: HasAlarmEmail
    Properties:
      TopicArn: !Ref AlarmTopic
      Protocol: email
      Endpoint: !Ref AlarmEmail

  StuckResourceAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${Name}-stuck-resource
      AlarmDescription: A resource has not been as declared for 30 minutes. `spotkeeper list` shows which.
      Namespace: spotkeeper
      MetricName: Stuck
      Dimensions: [{Name: Install, Value: !Ref Name}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopic, !Ref AlarmTopicArn], [!Ref AlarmTopic]]

  StoppedSweepAlarm:
    Type: AWS::CloudWatch::Alarm
    # The check sends the first heartbeat.
    DependsOn: EventsStartCheck
    Properties:
      AlarmName: !Sub ${Name}-stopped-sweep
      AlarmDescription: No sweep has finished for ten minutes, so lost events and drift go unnoticed.
      Namespace: spotkeeper
      MetricName: Heartbeat
      Dimensions: [{Name: Install, Value: !Ref Name}]
      Statistic: SampleCount
      Period: 300
      EvaluationPeriods: 2
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopic, !Ref AlarmTopicArn], [!Ref AlarmTopic]]

  UnaccountedAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${Name}-unaccounted
      AlarmDescription: !Sub Instances have this install's tags and are not managed. The log of ${Name}-events names them.
      Namespace: spotkeeper
      MetricName: Unaccounted
      Dimensions: [{Name: Install, Value: !Ref Name}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopic, !Ref AlarmTopicArn], [!Ref AlarmTopic]]

  FailureQueueAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${Name}-failure-queue
      AlarmDescription: An event or a CloudFormation request could not be handled. It is in the failure queue.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt FailureQueue.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopic, !Ref AlarmTopicArn], [!Ref AlarmTopic]]

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Condition: Monitored
    Properties:
      DashboardName: !Sub ${Name}-${AWS::Region}
      DashboardBody: !Sub |
        {"start": "-P7D", "widgets": [
          {"type": "custom", "width": 24, "height": 16, "properties": {
            "title": "Resources", "endpoint": "${DashboardFunction.Arn}", "params": {"view": "resources"},
            "updateOn": {"refresh": true, "resize": false, "timeRange": false}}},
          {"type": "custom", "width": 24, "height": 11, "properties": {
            "title": "Savings", "endpoint": "${DashboardFunction.Arn}", "params": {"view": "savings"},
            "updateOn": {"refresh": true, "resize": false, "timeRange": true}}},
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "Resource counts", "region": "${AWS::Region}", "stat": "Maximum", "period": 300, "metrics": [
              ["spotkeeper", "Resources", "Install", "${Name}"],
              ["spotkeeper", "Unsettled", "Install", "${Name}"],
              ["spotkeeper", "Stuck", "Install", "${Name}"]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "Instances", "region": "${AWS::Region}", "stat": "Maximum", "period": 300, "metrics": [
              ["spotkeeper", "SpotInstances", "Install", "${Name}"],
              ["spotkeeper", "OnDemandInstances", "Install", "${Name}"],
              ["spotkeeper", "Unaccounted", "Install", "${Name}"]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "Life cycle", "region": "${AWS::Region}", "stat": "Sum", "period": 300, "metrics": [
              ["spotkeeper", "Interrupted", "Install", "${Name}"],
              ["spotkeeper", "Replaced", "Install", "${Name}"],
              ["spotkeeper", "FellBack", "Install", "${Name}"],
              ["spotkeeper", "Reverted", "Install", "${Name}"],
              ["spotkeeper", "Failed", "Install", "${Name}"]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "Function errors", "region": "${AWS::Region}", "stat": "Sum", "period": 300, "metrics": [
              ["AWS/Lambda", "Errors", "FunctionName", "${Name}-provider"],
              ["AWS/Lambda", "Errors", "FunctionName", "${Name}-events"],
              ["AWS/Lambda", "Errors", "FunctionName", "${Name}-poll"],
              ["AWS/Lambda", "Errors", "FunctionName", "${Name}-request"],
              ["AWS/Lambda", "Errors", "FunctionName", "${Name}-update"],
              ["AWS/Lambda", "Errors", "FunctionName", "${Name}-teardown"]]}}
        ]}

Outputs:
  ServiceToken:
    Description: The ServiceToken of every spotkeeper resource.
    Value: !GetAtt ProviderFunction.Arn
    Export: {Name: !Sub "${Name}:ServiceToken"}
  ConsoleFunction:
    Description: Invoke it with {} for help.
    Value: !Ref ConsoleFunction
  DashboardFunction:
    Description: Whoever may invoke it can look at the dashboard. Its buttons invoke ConsoleFunction.
    Value: !Ref DashboardFunction
  PollRoleArn:
    Description: Reads a Kubernetes cluster. Give it an EKS access entry in the group spotkeeper-read.
    Value: !GetAtt PollRole.Arn
    Export: {Name: !Sub "${Name}:PollRoleArn"}
  TeardownRoleArn:
    Description: Drains Kubernetes nodes. Give it an EKS access entry in the group spotkeeper.
    Value: !GetAtt TeardownRole.Arn
    Export: {Name: !Sub "${Name}:TeardownRoleArn"}
  AlarmTopic:
    Description: The alarms notify it. Subscribe to it.
    Value: !Ref AlarmTopic
  FailureQueueUrl:
    Description: Holds the events that could not be handled.
    Value: !Ref FailureQueue

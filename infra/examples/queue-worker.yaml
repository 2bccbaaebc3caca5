AWSTemplateFormatVersion: "2010-09-09"
Description: Workers on Spot that follow the backlog of a queue, down to none. Any type of 2 to 8 vCPUs will do.

Parameters:
  SubnetIds:
    Type: List<AWS::EC2::Subnet::Id>
    Description: They must reach SQS.

Resources:
  Jobs:
    Type: AWS::SQS::Queue
    Properties:
      # A job whose worker was reclaimed goes to another worker after this many seconds.
      VisibilityTimeout: 300

  Role:
    Type: AWS::IAM::Role
    Properties:
      Path: /spotkeeper/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: ec2.amazonaws.com}, Action: "sts:AssumeRole"}
      Policies:
        - PolicyName: jobs
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - {Effect: Allow, Action: ["sqs:ReceiveMessage", "sqs:DeleteMessage"], Resource: !GetAtt Jobs.Arn}

  Profile:
    Type: AWS::IAM::InstanceProfile
    Properties:
      Path: /spotkeeper/
      Roles: [!Ref Role]

  Workers:
    Type: Custom::SpotGroup
    Properties:
      ServiceToken: !ImportValue spotkeeper:ServiceToken
      ImageId: resolve:ssm:/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64
      Images:
        arm64: resolve:ssm:/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-arm64
      InstanceRequirements:
        VCpuCount: {Min: 2, Max: 8}
        MemoryGiBPerVCpu: {Min: 2}
        InstanceGenerations: [current]
      SubnetIds: !Ref SubnetIds
      IamInstanceProfile: !GetAtt Profile.Arn
      # The first worker shows that a launch works. It goes after ten minutes with no job.
      Capacity: {Unit: vcpu, Minimum: 0, Maximum: 200, Target: 2}
      Scaling:
        Targets: [{Metric: queue-backlog, QueueName: !GetAtt Jobs.QueueName, Value: 10}]
      Strategy: {Orientation: cost}
      UserData:
        Fn::Base64: !Sub |
          #!/bin/bash
          set -eu
          cat > /usr/local/bin/work <<'EOF'
          #!/bin/bash
          set -eu
          sqs() { aws sqs "$@" --region ${AWS::Region} --queue-url ${Jobs}; }
          while true; do
            job=$(sqs receive-message --wait-time-seconds 20 --query 'Messages[0]' --output json)
            receipt=$(jq -r '.ReceiptHandle // empty' <<< "$job")
            [ -n "$receipt" ] || continue
            jq -r .Body <<< "$job" | sha256sum  # Your work goes here.
            sqs delete-message --receipt-handle="$receipt"
          done
          EOF
          chmod +x /usr/local/bin/work
          dnf install -y jq
          for core in $(seq "$(nproc)"); do
            systemd-run --unit "work-$core" --property Restart=always --property RestartSec=5 /usr/local/bin/work
          done

Outputs:
  Id:
    Description: Give it to `spotkeeper status`.
    Value: !Ref Workers
  QueueUrl:
    Description: Send jobs here.
    Value: !Ref Jobs

Parameters:
  Image:
    Type: AWS::SSM::Parameter::Value<AWS::EC2::Image::Id>
    Default: /aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64
Resources:
  Vpc:
    Type: AWS::EC2::VPC
    Properties: {CidrBlock: 10.2.0.0/16, EnableDnsHostnames: true}
  Gateway:
    Type: AWS::EC2::InternetGateway
  GatewayAttachment:
    Type: AWS::EC2::VPCGatewayAttachment
    Properties: {VpcId: !Ref Vpc, InternetGatewayId: !Ref Gateway}
  First:
    Type: AWS::EC2::Subnet
    Properties:
      VpcId: !Ref Vpc
      CidrBlock: !Select [0, !Cidr [!GetAtt Vpc.CidrBlock, 2, 8]]
      AvailabilityZone: !Select [0, !GetAZs ""]
      MapPublicIpOnLaunch: true
  Second:
    Type: AWS::EC2::Subnet
    Properties:
      VpcId: !Ref Vpc
      CidrBlock: !Select [1, !Cidr [!GetAtt Vpc.CidrBlock, 2, 8]]
      AvailabilityZone: !Select [1, !GetAZs ""]
  SecurityGroup:
    Type: AWS::EC2::SecurityGroup
    Properties:
      VpcId: !Ref Vpc
      GroupDescription: Web
      SecurityGroupIngress: [{IpProtocol: tcp, FromPort: 80, ToPort: 80, CidrIp: 10.2.0.0/16}]
  Address:
    Type: AWS::EC2::EIP
    DependsOn: GatewayAttachment
    Properties:
      Tags: [{Key: "spotkeeper:allow", Value: spotkeeper}]
  LaunchTemplate:
    Type: AWS::EC2::LaunchTemplate
    Properties:
      LaunchTemplateData: {ImageId: !Ref Image, KeyName: sandbox, SecurityGroupIds: [!Ref SecurityGroup]}
  TargetGroup:
    Type: AWS::ElasticLoadBalancingV2::TargetGroup
    Properties:
      VpcId: !Ref Vpc
      Protocol: HTTP
      Port: 80
      Tags: [{Key: "spotkeeper:allow", Value: spotkeeper}]
  Balancer:
    Type: AWS::ElasticLoadBalancingV2::LoadBalancer
    Properties: {Subnets: [!Ref First, !Ref Second], SecurityGroups: [!Ref SecurityGroup]}
  Listener:
    Type: AWS::ElasticLoadBalancingV2::Listener
    Properties:
      LoadBalancerArn: !Ref Balancer
      Protocol: HTTP
      Port: 80
      DefaultActions: [{Type: forward, TargetGroupArn: !Ref TargetGroup}]
  Node:
    Type: Custom::StatefulNode
    Properties:
      ServiceToken: !ImportValue spotkeeper:ServiceToken
      ImageId: !Ref Image
      InstanceTypes: [m6a.large]
      SubnetIds: [!Ref First]
      SecurityGroupIds: [!Ref SecurityGroup]
      ElasticIpAllocationId: !GetAtt Address.AllocationId
      OnDelete: {Volumes: delete}
  Group:
    Type: Custom::SpotGroup
    DependsOn: Listener
    Properties:
      ServiceToken: !ImportValue spotkeeper:ServiceToken
      LaunchTemplate: {LaunchTemplateId: !Ref LaunchTemplate, Version: !GetAtt LaunchTemplate.LatestVersionNumber}
      InstanceTypes: [m6a.large, m5a.large]
      SubnetIds: [!Ref First, !Ref Second]
      Capacity: {Minimum: 2, Maximum: 2}
      TargetGroupArns: [!Ref TargetGroup]
      Strategy: {DrainingTimeout: 1}
Outputs:
  Node: {Value: !Ref Node}
  Group: {Value: !Ref Group}
  Vpc: {Value: !Ref Vpc}
  Address: {Value: !Ref Address}
  SecurityGroup: {Value: !Ref SecurityGroup}
  TargetGroup: {Value: !Ref TargetGroup}
